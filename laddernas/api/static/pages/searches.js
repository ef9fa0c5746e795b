// The list of searches.

import { fill, h, update } from "../dom.js";
import { count, date, metric, percent } from "../format.js";
import { follow } from "../live.js";
import { badge, empty, heading, table } from "../widgets.js";

const COLUMNS = ["Search", "State", "#Candidates", "#Best validation", "#Model's test", "Started"];

export function searchesPage(main) {
  follow(
    main,
    "v1/searches",
    () => {
      const list = h("section.card");
      fill(main, heading("Searches", h("a.button.primary", { href: "#/new" }, "New search")), list);
      return (searches) =>
        update(
          list,
          searches.length
            ? table(COLUMNS, searches.map(row), "stacking")
            : empty(
                "No searches yet",
                "Upload a table of nodes and a table of edges, or try the example graph.",
                h("a.button", { href: "#/new" }, "Start the first one"),
              ),
        );
    },
    2,
  );
}

const row = (search) => [
  [h("a.name", { href: `#/searches/${search.id}` }, search.dataset.name), h("small", search.id)],
  [
    badge(search.state),
    search.state === "running" &&
      h("progress", { value: search.progress, "aria-label": "Progress" }),
    search.waiting && h("small", search.waiting),
  ],
  count(search.candidates),
  [percent(search.best?.validation), h("small", metric(search.metric))],
  percent(search.model?.test),
  date(search.created_at),
];
