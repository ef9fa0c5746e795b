// The stored data sets, and one of them with the form that starts a search.

import { send } from "../api.js";
import { fill, h, update } from "../dom.js";
import { count, date } from "../format.js";
import { follow } from "../live.js";
import { homophilyPanel } from "../search/hops.js";
import { startCards } from "../start.js";
import { attempt, dialog, empty, heading, table } from "../widgets.js";

const COLUMNS = ["Data set", "#Nodes", "#Edges", "#Features", "#Classes", "Loaded"];

export function datasetsPage(main) {
  follow(
    main,
    "v1/datasets",
    () => {
      const list = h("section.card");
      fill(
        main,
        heading("Data sets", h("a.button.primary", { href: "#/new" }, "Upload a graph")),
        list,
      );
      return (datasets) =>
        update(
          list,
          datasets.length
            ? table(COLUMNS, datasets.map(row), "stacking")
            : empty(
                "No data sets yet",
                "A graph that you upload is kept here, to be searched again.",
              ),
        );
    },
    5,
  );
}

const row = (dataset) => [
  [h("a.name", { href: `#/datasets/${dataset.id}` }, dataset.name), h("small", dataset.id)],
  ...[dataset.nodes, dataset.edges, dataset.features, dataset.classes].map(count),
  date(dataset.created_at),
];

export function datasetPage(main, id) {
  follow(
    main,
    `v1/datasets/${id}`,
    (dataset) => {
      const problem = h("div");
      async function remove() {
        const text = h("p", "Its files go for good. A data set that has searches is not deleted.");
        if (!(await dialog("Delete this data set?", text, "Delete"))) return;
        await send("DELETE", `v1/datasets/${dataset.id}`);
        location.hash = "#/datasets";
      }
      const homophily = homophilyPanel(`v1/datasets/${dataset.id}`, dataset);
      homophily.want(0);
      fill(
        main,
        heading(dataset.name, h("button", { onclick: () => attempt(problem, remove()) }, "Delete")),
        problem,
        startCards(dataset),
        homophily.element,
      );
      return () => {};
    },
    30,
  );
}
