// The best reward over time, and the phases.

import { get } from "../api.js";
import { axis, chartPanel, colour, percentAxis, series } from "../charts.js";
import { h } from "../dom.js";
import { count, duration, metric, percent, sentence } from "../format.js";
import { feed } from "../live.js";
import { empty, panel, table } from "../widgets.js";
import { isActive, noCandidates, version } from "./state.js";

const STEPS = [
  0.1,
  0.2,
  0.5,
  1,
  2,
  5,
  10,
  30,
  ...[1, 2, 5, 10, 30, 60, 120, 360, 1440].map((m) => 60 * m),
];

export function historyPanels(url) {
  const chart = chartPanel("Best reward over time", "A reward is a candidate's validation score.");
  const list = panel("Phases", "What each took, and the best reward in it.");
  let search, phases;

  const bands = { beforeDraw: (drawn) => drawPhases(drawn, phases) };

  function plot(moments) {
    const line = (name) =>
      moments.map((moment) => ({ x: moment.seconds, y: moment[name], moment }));
    const end = Math.max(phases.at(-1).end, moments.at(-1).seconds);
    const best = [...line("best"), { ...line("best").at(-1), x: end }];
    chart.plot({
      type: "line",
      datasets: [
        series("Best so far", "accent", best, {
          stepped: true,
          pointRadius: moments.length > 1 ? 0 : 3,
        }),
        series("Mean of the latest candidates", "soft", line("mean"), { pointRadius: 0 }),
      ],
      x: axis("Time at work", duration, {
        type: "linear",
        min: 0,
        max: end,
        ticks: { includeBounds: false, stepSize: STEPS.find((step) => end / step <= 6) },
      }),
      y: percentAxis(`Validation ${metric(search.metric)}`, { grace: "5%", bounds: "ticks" }),
      tip: ({ raw: { moment } }) => [
        `Best ${percent(moment.best)}, mean ${percent(moment.mean)}`,
        `${count(moment.candidates)} candidates after ${duration(moment.seconds)}`,
      ],
      columns: ["#Time", "#Candidates", "#Best", "#Mean"],
      rows: moments.map((m) => [
        duration(m.seconds),
        count(m.candidates),
        percent(m.best),
        percent(m.mean),
      ]),
      plugins: [bands],
      layout: { padding: { top: 16 } },
    });
  }

  const want = feed(
    [chart, list],
    () => get(`${url}/history`),
    (history) => {
      phases = history.phases;
      if (history.moments.length) plot(history.moments);
      else chart.show(noCandidates(search));
      list.show(phaseTable(phases, search));
    },
  );
  return {
    element: h("div.pair.uneven", chart.element, list.element),
    draw: (latest) => want(version((search = latest))),
  };
}

/** Shade every other phase, and name those that are wide enough. */
function drawPhases({ ctx, chartArea: area, scales: { x } }, phases) {
  ctx.save();
  Object.assign(ctx, { font: `11px ${Chart.defaults.font.family}`, textAlign: "center" });
  phases.forEach(({ name, start, end }, at) => {
    const [left, right] = [start, end].map((seconds) => x.getPixelForValue(seconds));
    ctx.fillStyle = colour("muted", "14")();
    if (at % 2) ctx.fillRect(left, area.top, right - left, area.height);
    const text = name.replace(/^\w+ing /, ""); // "exploring 4 hops" is "4 hops"
    ctx.fillStyle = colour("muted")();
    if (ctx.measureText(text).width + 6 < right - left) {
      ctx.fillText(text, (left + right) / 2, area.top - 5);
    }
  });
  ctx.restore();
}

function phaseTable(phases, search) {
  const now = isActive(search) && search.phase;
  const name = (text) => h(text === now ? "span.phase.now" : "span.phase", sentence(text));
  const rows = phases.map((phase) => [
    name(phase.name),
    count(phase.trials),
    duration(phase.end - phase.start),
    percent(phase.best),
  ]);
  if (now && now !== phases.at(-1)?.name) rows.push([name(now), "–", "–", "–"]);
  return rows.length
    ? table(["Phase", "#Trials", "#Time", "#Best"], rows, "phases.compact")
    : empty("None has begun");
}
