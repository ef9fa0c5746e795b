// What loading found.

import { h } from "./dom.js";
import { count } from "./format.js";
import { card, facts, notice, table, tiles } from "./widgets.js";

const SHOWN = 12; // of a long list

export function reportCard({ report, ...dataset }) {
  const classes = report.classes.map((name, at) =>
    chip(name, `× ${count(dataset.class_counts[at])}`),
  );
  const relations = dataset.relations.map(({ name, edges, directed, meta_path: path }) =>
    chip(name, `${count(edges)}${directed ? ", directed" : ""}${path ? ", meta-path" : ""}`),
  );
  const split =
    `${count(dataset.train)} training, ${count(dataset.validation)} validation, ` +
    `${count(dataset.test)} test (${report.split})`;
  return card(
    "Loading report",
    `Check that ${dataset.name} was read as you meant it.`,
    report.warnings.map((warning) => notice("warning", h("strong", "Warning: "), warning)),
    tiles([
      ["Nodes", count(dataset.nodes), dataset.graphs > 1 && `in ${count(dataset.graphs)} graphs`],
      ["Edges", count(dataset.edges)],
      ["Features", count(dataset.features)],
      ["Classes", count(dataset.classes)],
    ]),
    facts(
      [
        ["Split", split],
        ["Known labels", some(classes)],
        report.positive != null && ["Positive class", report.positive],
        ["Relations", some(relations)],
        report.notes.length && [
          "Notes",
          h(
            "ul",
            report.notes.map((note) => h("li", note)),
          ),
        ],
      ].filter(Boolean),
    ),
    report.columns.length > 0 && columns(report.columns),
  );
}

const chip = (name, detail) => h("span.chip", name, detail && h("small", detail));

const some = (chips) =>
  h(
    "div.chips",
    chips.slice(0, SHOWN),
    chips.length > SHOWN && `and ${count(chips.length - SHOWN)} more`,
  );

/** Columns that were read alike share a row, so a table of thousands stays short. */
function columns(all) {
  const alike = Map.groupBy(all, (column) => `${column.read_as}\n${column.detail}`).values();
  return table(
    ["Read as", "Columns"],
    [...alike].map((group) => [
      [group[0].read_as, h("small", group[0].detail)],
      some(group.map(({ name }) => chip(name))),
    ]),
    "compact",
  );
}
