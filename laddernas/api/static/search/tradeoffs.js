// Validation score against size and against prediction time, with the Pareto fronts.

import { get } from "../api.js";
import { chartPanel, colour, logAxis, percentAxis, series } from "../charts.js";
import { h } from "../dom.js";
import { compact, duration, metric, percent } from "../format.js";
import { feed } from "../live.js";
import { describe } from "./ladder.js";
import { noCandidates, version } from "./state.js";

const COSTS = [
  [
    "parameters",
    "Parameters",
    compact,
    "Score against model size",
    "On the front, no smaller candidate scores as well.",
  ],
  [
    "predict_seconds",
    "Prediction time, estimated",
    duration,
    "Score against prediction time",
    "Estimated from multiply-adds, for the whole graph.",
  ],
];

export function tradeoffPanels(url) {
  const charts = COSTS.map(([, , , title, hint]) => chartPanel(title, hint));
  let search;

  function plot(chart, [cost, name, format], { sample, fronts }) {
    if (!fronts[cost].length) return chart.show(noCandidates(search));
    const dots = (points) =>
      points.map((point) => ({ x: point[cost], y: point.validation, point }));
    chart.plot({
      type: "scatter",
      datasets: [
        series("Pareto front", "accent", dots(fronts[cost]), {
          showLine: true,
          stepped: true,
          pointRadius: 3.5,
        }),
        series("A sample of the candidates", "soft", dots(sample), {
          backgroundColor: colour("soft", "b0"),
          borderWidth: 0,
          pointRadius: 2.5,
        }),
      ],
      x: logAxis(name, format),
      y: percentAxis(`Validation ${metric(search.metric)}`),
      tip: ({ raw: { point } }) => [
        `${percent(point.validation)} at ${format(point[cost])}`,
        ...(point.candidate ? [`${point.candidate.model}, ${describe(point)}`] : []),
      ],
      columns: [`#${name}`, "#Validation", "Model", "Widths"],
      rows: fronts[cost].map((p) => [
        format(p[cost]),
        percent(p.validation),
        p.candidate.model,
        describe(p),
      ]),
    });
  }
  const want = feed(
    charts,
    () => get(`${url}/tradeoffs`),
    (answer) => charts.forEach((chart, at) => plot(chart, COSTS[at], answer)),
  );
  return {
    element: h(
      "div.pair",
      charts.map((chart) => chart.element),
    ),
    draw: (latest) => want(version((search = latest))),
  };
}
