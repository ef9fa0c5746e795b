// The training processes and their health.

import { fill, h, update } from "../dom.js";
import { date, figure } from "../format.js";
import { follow } from "../live.js";
import { badge, empty, heading, table } from "../widgets.js";

const COLUMNS = ["Worker", "Health", "Device", "#Memory", "Search", "Started", "Last heard"];

export function workersPage(main) {
  follow(
    main,
    "v1/workers",
    () => {
      const list = h("section.card");
      fill(main, heading("Workers"), list);
      return (workers) =>
        update(
          list,
          workers.length
            ? table(COLUMNS, workers.map(row), "stacking")
            : empty("No workers", [
                "Searches wait until there is one. In a deployment, start one with ",
                h("code", "laddernas worker"),
                ".",
              ]),
        );
    },
    2,
  );
}

const row = ({ alive, search_id: search, ...worker }) => [
  [h("span.name", worker.host), h("small", worker.name)],
  badge(!alive ? "lost" : search ? "training" : "idle"),
  worker.device,
  `${figure(worker.memory_bytes / 2 ** 30)} GiB`,
  alive && search ? h("a", { href: `#/searches/${search}` }, search) : "–",
  date(worker.started_at),
  alive ? "just now" : date(worker.last_heartbeat),
];
