// A search's heading, controls, progress and main figures.

import { send } from "../api.js";
import { h, update } from "../dom.js";
import { count, duration, figure, metric, percent, plural, points, sentence } from "../format.js";
import { attempt, badge, dialog, notice, tiles } from "../widgets.js";
import { isActive } from "./state.js";

const QUESTIONS = {
  cancel: [
    "Cancel this search?",
    "It cannot be resumed. What it found is kept, and it can still be finished from that.",
    "Cancel search",
  ],
  delete: ["Delete this search?", "Its trials, model and predictions go for good.", "Delete"],
};

export function statusPanel(url, refresh) {
  const [top, problem, body] = [h("div.heading"), h("div"), h("section.card.status")];
  async function act(action) {
    const [title, text, yes] = QUESTIONS[action] ?? [];
    if (title && !(await dialog(title, h("p", text), yes))) return;
    await (action === "delete" ? send("DELETE", url) : send("POST", `${url}/${action}`));
    if (action === "delete") location.hash = "#/searches";
    else refresh();
  }
  const button = (action, text, title) =>
    h("button", { title, onclick: () => attempt(problem, act(action)) }, text);

  function draw(search) {
    const { dataset, state } = search;
    const progress = state === "running" ? `${Math.floor(100 * search.progress)}%` : state;
    document.title = `${dataset.name}, ${progress} · laddernas`;
    const about = [
      `Search ${search.id}`,
      plural(dataset.nodes, "node"),
      plural(dataset.edges, "edge"),
      `${search.options.space} space`,
      search.options.strategy,
    ];
    update(
      top,
      h(
        "div",
        h("div.title", h("h1", dataset.name), h("span", { role: "status" }, badge(state))),
        h("p.hint", about.join(" · ")),
      ),
      h("div.actions", controls(search, url, button)),
    );
    const ending = state === "succeeded" && `It stopped because ${search.stop_reason}.`;
    update(body, standing(search), tiles(figures(search)), ending && h("p.hint", ending));
  }
  return { element: h("div", top, problem, body), draw };
}

function controls(search, url, button) {
  const remove = button("delete", "Delete");
  const finish =
    search.candidates > 0 &&
    button("finish", "Finish now", "Stop exploring, and make finalists and a model");
  const download = (style, path, text) =>
    h(style, { href: `${url}/${path}`, download: true }, text);
  switch (search.state) {
    case "succeeded":
      return [
        download("a.button.primary", "predictions", "Download predictions"),
        download("a.button", "model", "Download model"),
        remove,
      ];
    case "failed":
      return [remove];
    case "cancelled":
      return [finish, remove];
    default:
      return [
        search.state === "paused" ? button("resume", "Resume") : button("pause", "Pause"),
        button("cancel", "Cancel"),
        finish,
      ];
  }
}

function standing(search) {
  const { state, waiting, failure, failed_trials: failed } = search;
  const doing =
    { queued: "waiting to start", paused: "paused" }[state] ?? search.phase ?? "starting";
  return [
    (isActive(search) || state === "paused") &&
      h(
        "div.progress",
        h("strong", sentence(doing)),
        h("span", `${Math.floor(100 * search.progress)}%`),
        h("progress", { value: search.progress, class: state, "aria-label": "Progress" }),
      ),
    waiting &&
      (state === "queued"
        ? notice("plain", waiting)
        : notice("warning", h("strong", "Waiting: "), waiting)),
    failure && notice("bad", h("strong", "Why it failed: "), failure),
    state === "cancelled" &&
      search.candidates > 0 &&
      notice("plain", "Finish it to get finalists, a model and predictions from what it found."),
    failed > 0 &&
      notice(
        "warning",
        `${plural(failed, "trial")} failed. `,
        h("code", `laddernas trials ${search.id}`),
        " says why.",
      ),
  ];
}

function figures(search) {
  const { best, model, seconds, candidates } = search;
  const name = metric(search.metric);
  const interval = model?.test_interval?.map(points).join(" to ");
  const moving = isActive(search) && !search.waiting;
  return [
    [
      "Candidates",
      count(candidates),
      search.options.candidates && `of ${count(search.options.candidates)}`,
    ],
    ["Candidates a second", seconds > 0 ? figure(candidates / seconds) : "–", "on average"],
    isActive(search) || search.state === "paused"
      ? ["Time left", duration(moving ? search.seconds_left : null), `${duration(seconds)} so far`]
      : ["Time at work", duration(seconds)],
    [
      `Best validation ${name}`,
      percent(best?.validation),
      best &&
        (best.finalist ? `mean of ${plural(best.seeds, "seed")}` : "one seed, so partly luck"),
    ],
    [
      `Model's test ${name}`,
      percent(model?.test),
      interval ? `95% interval ${interval}` : !model && "read only at the end",
    ],
  ];
}
