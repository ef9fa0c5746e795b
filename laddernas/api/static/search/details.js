// A search's options, and its data set's loading report.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { date, words } from "../format.js";
import { feed } from "../live.js";
import { reportCard } from "../report.js";
import { card, facts, panel } from "../widgets.js";

export function detailsPanels({ dataset, options, notes, created_at: created }) {
  const text = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
  const given = Object.entries(options).filter(
    ([, value]) => value != null && text(value) !== "{}",
  );
  const report = panel("Loading report");
  const place = h("div", report.element);
  const want = feed(
    report,
    () => get(`v1/datasets/${dataset.id}`),
    (d) => fill(place, reportCard(d)),
  );
  const settings = card(
    "Options",
    `Started ${date(created)}. ${notes.join(" ")}`,
    facts(given.map(([name, value]) => [words(name), text(value)])),
    h(
      "div.actions",
      h("a.button", { href: `#/datasets/${dataset.id}` }, "Search this data set again"),
    ),
  );
  return { element: h("div.pair.uneven.tops", place, settings), draw: () => want(0) };
}
