// A new search: files, then columns, then the loading report and the search's options.

import { refused, send } from "../api.js";
import { columnFields } from "../columns.js";
import { fill, h } from "../dom.js";
import { blame, propertiesOf, valuesOf } from "../fields.js";
import { startCards } from "../start.js";
import { card, heading, loading, notice } from "../widgets.js";

const HEAD_BYTES = 1 << 18; // of a large text file, enough to see its columns
const LAYOUT = ["header", "encoding", "decimal"]; // options that change what the columns are

export function uploadPage(main) {
  const nodes = h("input", { type: "file", id: "nodes", required: true });
  const edges = h("input", { type: "file", id: "edges", name: "edges", multiple: true });
  const [chooser, more, status, result] = [
    h("div"),
    h("div"),
    h("div"),
    h("div", { tabindex: -1 }),
  ];
  const options = h("details", { hidden: true }, h("summary", "More loading options"), more);
  let fields = [];
  let refusal; // of the last load, until the next or until other files are chosen
  let [looks, loads] = [0, 0]; // only the latest request of each kind is shown

  const files = () => [...nodes.files, ...edges.files];

  async function showColumns(newFiles) {
    const turn = ++looks;
    if (!nodes.files.length) return fill(chooser);
    if (newFiles) fill(chooser, loading("Reading the columns…"));
    const layout = valuesOf(fields.filter(({ name }) => LAYOUT.includes(name)));
    const heads = await Promise.all(files().map(head));
    const [properties, tables] = await Promise.all([
      propertiesOf("Upload"),
      // Files that cannot be previewed may still load. If not, loading says why.
      send("POST", "v1/columns", formOf(heads, layout)).catch(refused(() => {})),
    ]);
    if (turn !== looks) return;
    const focused = more.contains(document.activeElement) && document.activeElement.id;
    const chosen = tables?.length === 0 ? {} : valuesOf(fields); // arrays have no columns
    const drawn = columnFields(properties, tables ?? [], chosen);
    fields = drawn.fields;
    fill(chooser, drawn.main);
    fill(more, drawn.more);
    options.hidden = false;
    if (focused) document.getElementById(focused).focus();
    if (refusal) fail(refusal);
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
    refusal = undefined;
    blame(form);
    send("POST", "v1/datasets", body, { progress }).then(
      (dataset) => {
        if (turn !== loads) return;
        fill(status);
        fill(result, startCards(dataset)).focus({ preventScroll: true });
        result.scrollIntoView();
      },
      refused((error) => turn === loads && fail(error)),
    );
  }

  function fail(error) {
    refusal = error;
    fill(status, notice("bad", blame(form, error.message)));
  }

  function onchange({ target }) {
    // The report must never describe other files or columns than those shown.
    loads++;
    fill(result);
    const newFiles = target.type === "file";
    example.hidden = files().length > 0;
    if (newFiles) refusal = undefined;
    if (!refusal) (fill(status), blame(form));
    if (newFiles || LAYOUT.includes(target.name)) showColumns(newFiles).catch(refused(fail));
  }

  const onsubmit = (event) => (event.preventDefault(), load(formOf(files(), valuesOf(fields))));
  const onclick = () => load(formOf([], { name: "example" }));
  const example = h("button", { type: "button", onclick }, "Try the example graph");
  const form = h(
    "form",
    { onsubmit, onchange },
    h(
      "div.pair",
      picker(
        nodes,
        "Nodes",
        "A CSV or Parquet table with a row for each node. Or a whole graph: " +
          "NPZ, GraphML, GML, GEXF or a zipped folder.",
      ),
      picker(
        edges,
        "Edges",
        "A table with a row for each edge. Choose several for several " +
          "relations. A whole graph needs none.",
      ),
    ),
    chooser,
    options,
    status,
    h("div.actions", h("button.primary", "Load graph"), example),
  );
  fill(
    main,
    heading("New search"),
    card(
      "Your graph",
      [
        "Leave a label blank to have it predicted. Or search a ",
        h("a", { href: "#/datasets" }, "stored data set"),
        " again.",
      ],
      form,
    ),
    result,
  );
  propertiesOf("Upload").catch(refused(fail)); // so that a sign-in comes before files are chosen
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
  return h(
    "div.field.picker",
    { ondrop, ondragover: (event) => event.preventDefault() },
    h("label", { for: input.id }, title),
    input,
    h("small", { id: `hint-${input.id}` }, hint),
  );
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
