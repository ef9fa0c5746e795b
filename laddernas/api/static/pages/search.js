// One search: its status, and a tab each for its results, its graph and its details.

import { visit } from "../api.js";
import { fill, h } from "../dom.js";
import { follow } from "../live.js";
import { accuracyPanel, confusionPanel } from "../search/errors.js";
import { detailsPanels } from "../search/details.js";
import { historyPanels } from "../search/history.js";
import { homophilyPanel, widthsPanel } from "../search/hops.js";
import { rankingPanel } from "../search/ranking.js";
import { statusPanel } from "../search/status.js";
import { tradeoffPanels } from "../search/tradeoffs.js";

// Each panel has an `element`, and a `draw` that is given the search every second.
const TABS = [
  ["", "Results", (url) => [historyPanels(url), rankingPanel(url), tradeoffPanels(url)]],
  [
    "/graph",
    "The graph, explained",
    (url, search) => [
      pair(homophilyPanel(url, search.dataset), widthsPanel(url)),
      pair(accuracyPanel(), confusionPanel()),
    ],
  ],
  ["/details", "Details", (_, search) => [detailsPanels(search)]],
];

const pair = (...panels) => ({
  element: h(
    "div.pair",
    panels.map((panel) => panel.element),
  ),
  draw: (search) => panels.forEach((panel) => panel.draw(search)),
});

export function searchPage(main, id) {
  const url = `v1/searches/${id}`;
  follow(main, url, (search, refresh) => {
    const status = statusPanel(url, refresh);
    const tabs = TABS.map(([path, title, build]) => ({
      link: h("a", { href: `#/searches/${id}${path}` }, title),
      body: h("div"),
      build,
    }));
    fill(
      main,
      status.element,
      h(
        "nav.tabs",
        { "aria-label": "Views of the search" },
        tabs.map((tab) => tab.link),
      ),
      tabs.map((tab) => tab.body),
    );

    function draw() {
      const open = tabs.find((tab) => tab.link.hash === location.hash) ?? tabs[0];
      for (const tab of tabs) {
        tab.body.hidden = tab !== open;
        tab.link.ariaCurrent = tab === open ? "page" : null;
      }
      if (!open.panels) {
        open.panels = open.build(url, search);
        fill(
          open.body,
          open.panels.map((panel) => panel.element),
        );
      }
      for (const panel of [status, ...open.panels]) panel.draw(search);
    }
    addEventListener("hashchange", draw, { signal: visit.signal });
    return (latest) => ((search = latest), draw());
  });
}
