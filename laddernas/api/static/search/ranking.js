// The top-k as ladders, beside the model and the baselines.

import { get } from "../api.js";
import { h } from "../dom.js";
import { compact, duration, plural, points, words } from "../format.js";
import { feed } from "../live.js";
import { dialog, empty, facts, panel } from "../widgets.js";
import { hasHops, ladders } from "./ladder.js";
import { isActive, noCandidates, version } from "./state.js";

const LEAST_RANGE = 0.05; // of the scale, so that a tiny difference looks tiny
const BASELINES = new Map([
  ["gcn", ["GCN", "A plain graph convolutional network"]],
  ["no_graph", ["No graph", "The nodes' own features, without the edges"]],
  ["majority", ["Majority", "Always the most common class"]],
]);

export function rankingPanel(url) {
  const limit = (name, step) =>
    h("input", { name, step, type: "number", min: 0, placeholder: "any" });
  const filters = h(
    "form.filters",
    { oninput: () => draw(search), onsubmit: (e) => e.preventDefault() },
    h(
      "label",
      "Show",
      h(
        "select",
        { name: "k" },
        [10, 25, 100].map((k) => h("option", k)),
      ),
    ),
    h("label", "Most parameters", limit("parameters", 1)),
    h("label", "Most prediction time, ms", limit("time", "any")),
  );
  const card = panel(
    "Top architectures",
    "Ranked by validation score. Scores are in percent: mean ± standard deviation over seeds.",
    filters,
  );
  let search;

  function query() {
    const { k, parameters, time } = filters.elements;
    const given = (input) =>
      input.value && input.validity.valid ? input.valueAsNumber : undefined;
    const ms = given(time);
    return { k: k.value, max_parameters: given(parameters), max_predict_seconds: ms && ms / 1000 };
  }
  const want = feed(
    card,
    () => get(`${url}/top`, query()),
    (ranked) => {
      if (ranked.length) card.show(ranking(ranked, search, url));
      else if (search.best) card.show(empty("None within these limits", "Raise or clear a limit."));
      else card.show(noCandidates(search));
    },
  );
  const draw = (latest) => want(version((search = latest)) + JSON.stringify(query()));
  return { element: card.element, draw };
}

function ranking(ranked, search, url) {
  const { model, baselines } = search;
  const { draw, ruler } = ladders(ranked);
  const references = Object.entries(baselines).sort(([, a], [, b]) => b.validation - a.validation);
  const scores = scoreCells([...ranked, model, baselines.gcn].filter(Boolean));
  const number = (name, ...content) => h("td.number", { "data-name": name }, content);
  const candidate = (each) =>
    h(
      "tr",
      h(
        "th",
        { scope: "row" },
        h("span.rank", each.rank),
        h(
          "button.link",
          {
            onclick: () => inspect(each, search, url),
            "aria-label": `Details of rank ${each.rank}`,
          },
          each.candidate.model,
        ),
      ),
      h("td.drawing", draw(each)),
      scores(each),
      number("Parameters", compact(each.parameters)),
      number("Prediction", duration(each.predict_seconds)),
    );
  const reference = (name, text, score) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      h("td.drawing.hint", text),
      scores(score),
      h("td.gap", { colspan: 2 }),
    );
  const made =
    model &&
    `What you download: ${plural(model.members, "network")}` +
      (model.refitted ? ", tested after also learning the validation labels" : "");
  return [
    h(
      "div.scroll",
      h(
        "table.ranking.stacking",
        h(
          "thead",
          h(
            "tr",
            h("th", "Rank"),
            h("th", "Width by hop", ruler),
            h("th.score", "Validation"),
            h("td"),
            h("th.score", "Test"),
            h("th.number", "Parameters"),
            h("th.number", "Prediction*"),
          ),
        ),
        model && h("tbody.model", reference("The model", made, model)),
        h("tbody", ranked.map(candidate)),
        h(
          "tbody.baselines",
          references.map(([key, score]) => {
            const [name, about] = BASELINES.get(key) ?? [words(key), ""];
            return reference(name, score.cut_short ? "cut short by time" : about, score);
          }),
        ),
      ),
    ),
    h(
      "p.hint.footnote",
      "* For the whole graph, estimated from multiply-adds and not timed. ",
      ranked.some((each) => each.candidate.own_dim) &&
        "The orange rung is hop 0, the node itself. ",
      ranked.some((each) => !hasHops(each.candidate)) && "Grey rungs are layers or relations. ",
      model
        ? "Finalists come first, and only they have a test score."
        : "Test scores and baselines come when the search ends.",
    ),
  ];
}

/** Validation, its spread drawn to the scale of `scaled`, and test. */
function scoreCells(scaled) {
  const ends = ({ validation: mean, validation_std: std }) => [
    mean - (std ?? 0),
    mean + (std ?? 0),
  ];
  const high = Math.max(...scaled.flatMap(ends));
  const low = Math.min(high - LEAST_RANGE, ...scaled.flatMap(ends));
  const place = (value) => `${(100 * (value - low)) / (high - low)}%`;
  const spread = (mean, std) => [points(mean), h("span.hint", std != null && ` ± ${points(std)}`)];
  return (score) => {
    const [from, to] = ends(score);
    const style = `--from: ${place(from)}; --to: ${place(to)}; --at: ${place(score.validation)}`;
    return [
      h(
        "td.score",
        { "data-name": "Validation" },
        spread(score.validation, score.validation_std),
        score.finalist === false && h("small", "one seed"),
      ),
      h("td.gap", from >= low && to <= high && h("div.whisker", { style })),
      h(
        "td.score",
        { "data-name": "Test" },
        spread(score.test, score.test_std),
        score.test_interval && h("small", `95%: ${score.test_interval.map(points).join(" to ")}`),
      ),
    ];
  };
}

function inspect(each, search, url) {
  const { version: _, ...recipe } = each.candidate;
  const text = (value) => (Array.isArray(value) ? value.join(", ") : String(value));
  const download = (path, name) =>
    h("a.button", { href: `${url}/${path}?rank=${each.rank}`, download: true }, name);
  dialog(`Rank ${each.rank}`, [
    ladders([each]).draw(each),
    // A download goes by rank, and the ranks of an active search move.
    !isActive(search) &&
      h(
        "div.actions",
        download("model", "Download this model"),
        download("predictions", "Its predictions"),
        !each.finalist &&
          h("small", "It is trained again first, so the download takes a while to start."),
      ),
    facts([...Object.entries(recipe), ["hash", each.hash]].map(([k, v]) => [words(k), text(v)])),
  ]);
}
