// A new search: files, then columns, then the loading report and the search's options.

import { refused, send } from "../api.js";
import { columnFields } from "../columns.js";
import { fill, h } from "../dom.js";
import { blame, propertiesOf, valuesOf } from "../fields.js";
import { reportCard } from "../report.js";
import { startCard } from "../start.js";
import { card, heading, loading, notice } from "../widgets.js";

const HEAD_BYTES = 1 << 18; // of a large text file, enough to see its columns
const LAYOUT = ["header", "encoding", "decimal"]; // options that change what the columns are

export function uploadPage(main) {
  const nodes = h("input", { type: "file", id: "nodes", required: true });
  const edges = h("input", { type: "file", id: "edges", multiple: true });
  const [chooser, more, status, result] = [h("div"), h("div"), h("div"), h("div", { tabindex: -1 })];
  const options = h("details", { hidden: true }, h("summary", "More loading options"), more);
  let fields = [];
  let [looks, loads] = [0, 0]; // only the latest request of each kind is shown

  const files = () => [...nodes.files, ...edges.files];

  async function showColumns() {
    const turn = ++looks;
    if (!nodes.files.length) return fill(chooser);
    fill(chooser, loading("Reading the columns…"));
    const layout = valuesOf(fields.filter(({ name }) => LAYOUT.includes(name)));
    const heads = await Promise.all(files().map(head));
    const [properties, tables] = await Promise.all([
      propertiesOf("Upload"),
      // Files that cannot be previewed may still load. If not, loading says why.
      send("POST", "v1/columns", formOf(heads, layout)).catch(refused(() => {})),
    ]);
    if (turn !== looks) return;
    const focused = more.contains(document.activeElement) && document.activeElement.id;
    const drawn = columnFields(properties, tables ?? [], valuesOf(fields));
    fields = drawn.fields;
    fill(chooser, drawn.main);
    fill(more, drawn.more);
    options.hidden = false;
    if (focused) document.getElementById(focused).focus();
    blame(form, status.querySelector("[role=alert]")?.textContent);
  }

  function load(body) {
    const turn = ++loads;
    const bar = h("progress", { value: 0, "aria-label": "Upload" });
    const say = (text) => fill(status, h("p.working", { role: "status" }, bar, text));
    const progress = (share) => {
      if (turn !== loads) return;
      if (share < 1) bar.value = share;
      else (bar.removeAttribute("value"), say("Reading the graph…"));
    };
    say("Uploading…");
    fill(result);
    blame(form);
    send("POST", "v1/datasets", body, { progress }).then((dataset) => {
      if (turn !== loads) return;
      fill(status);
      fill(result, reportCard(dataset), startCard(dataset)).focus({ preventScroll: true });
      result.scrollIntoView();
    }, refused((error) => turn === loads && fail(error)));
  }

  function fail({ message }) {
    fill(status, notice("bad", message));
    blame(form, message);
  }

  function onchange({ target }) {
    // The report must never describe other files or columns than those shown.
    loads++;
    fill(result);
    if (target.type === "file" || !status.querySelector("[role=alert]")) fill(status);
    if (target.type === "file" || LAYOUT.includes(target.name)) showColumns().catch(refused(fail));
  }

  const onsubmit = (event) => (event.preventDefault(), load(formOf(files(), valuesOf(fields))));
  const example = () => load(formOf([], { name: "example" }));
  const form = h("form", { onsubmit, onchange },
    h("div.pair",
      picker(nodes, "Nodes", "A CSV or Parquet table with a row for each node. Or a whole graph: "
        + "NPZ, GraphML, GML, GEXF or a zipped folder."),
      picker(edges, "Edges", "A table with a row for each edge. Choose several for several "
        + "relations. A whole graph needs none.")),
    chooser,
    options,
    status,
    h("div.actions",
      h("button.primary", "Load graph"),
      h("button", { type: "button", onclick: example }, "Try the example graph")));
  fill(main,
    heading("New search"),
    card("Your graph",
      ["Leave a label blank to have it predicted. Or search a ",
        h("a", { href: "#/datasets" }, "stored data set"), " again."],
      form),
    result);
}

function picker(input, title, hint) {
  function ondrop(event) {
    event.preventDefault();
    const dropped = event.dataTransfer.files;
    if (!dropped.length || (dropped.length > 1 && !input.multiple)) return;
    input.files = dropped;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }
  input.setAttribute("aria-describedby", `hint-${input.id}`);
  return h("div.field.picker", { ondrop, ondragover: (event) => event.preventDefault() },
    h("label", { for: input.id }, title), input, h("small", { id: `hint-${input.id}` }, hint));
}

function formOf([nodes, ...edges], values) {
  const form = new FormData();
  if (nodes) form.append("file", nodes);
  for (const file of edges) form.append("edges", file, `=${file.name}`); // as NAME=FILE, unnamed
  for (const [name, value] of Object.entries(values)) {
    for (const item of [value].flat()) form.append(name, item);
  }
  return form;
}

/** The first whole rows of a large text table, so that it is not uploaded twice. */
async function head(file) {
  if (file.size <= 16 * HEAD_BYTES || !/\.(csv|tsv|tab|txt)$/i.test(file.name)) return file;
  const bytes = new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer());
  const [QUOTE, NEWLINE] = [34, 10];
  let [end, rows, quoted] = [0, 0, false];
  bytes.forEach((byte, at) => {
    if (byte === QUOTE) quoted = !quoted;
    if (byte === NEWLINE && !quoted) [end, rows] = [at + (bytes[at + 1] === 0 ? 2 : 1), rows + 1];
  }); // in UTF-16, a zero byte follows the newline
  return rows > 2 ? new File([file.slice(0, end)], file.name) : file;
}
