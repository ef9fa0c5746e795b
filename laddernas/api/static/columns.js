// The first rows of the user's tables, and the loading options with their columns to choose from.

import { h } from "./dom.js";
import { field } from "./fields.js";
import { count } from "./format.js";

const SHOWN = 30; // columns of a preview
const MAIN = { label: "Label column", id: "Id column" };

function choicesFor(name, [nodes, ...edges]) {
  if (!nodes) return undefined;
  const ofEdges = edges.flatMap((table) => table.columns);
  const among = (columns) => (columns.length ? [...new Set(columns)] : undefined);
  if (name === "exclude") return among([...nodes.columns, ...ofEdges]);
  if (name.startsWith("edge_")) return among(ofEdges);
  if (["meta_path", "node_edges"].includes(name)) return among(edges.map((table) => table.name));
  const ofNodes = /^(id|label|numbers|categories|text|graph_column|split_column|split_date)$/;
  return ofNodes.test(name) ? nodes.columns : undefined;
}

/** The fields, with the values in `chosen`, and the elements that hold them. */
export function columnFields({ file, edges, ...properties }, tables, chosen) {
  const fields = Object.entries(properties).map(([name, property]) =>
    field(name, property, {
      choices: choicesFor(name, tables),
      chosen: chosen[name],
      title: MAIN[name],
    }),
  );
  const isMain = ({ name }) => tables.length > 0 && name in MAIN;
  const isList = ({ element }) => element.matches("fieldset");
  const grid = (some) =>
    h(
      "div.fields",
      some.map((each) => each.element),
    );
  const rest = fields.filter((each) => !isMain(each));
  return {
    fields,
    main: [h("div.previews", tables.map(preview)), grid(fields.filter(isMain).reverse())],
    more: [grid(rest.filter(isList)), grid(rest.filter((each) => !isList(each)))],
  };
}

function preview({ name, columns, rows }) {
  const line = (tag) => (cells) =>
    h(
      "tr",
      cells.slice(0, SHOWN).map((cell) => h(tag, cell)),
    );
  const rest = columns.length > SHOWN && `the first ${SHOWN} of ${count(columns.length)} columns`;
  return h(
    "figure",
    h("figcaption", name, rest && h("small", rest)),
    h(
      "div.scroll",
      h("table.preview", h("thead", line("th")(columns)), h("tbody", rows.map(line("td")))),
    ),
  );
}
