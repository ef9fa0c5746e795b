// What each hop has to offer, and how much room the best candidates give it.

import { get } from "../api.js";
import { axis, chartPanel, colour, percentAxis, series } from "../charts.js";
import { compact, count, figure, percent, plural } from "../format.js";
import { feed } from "../live.js";
import { empty } from "../widgets.js";
import { noCandidates, version } from "./state.js";

const FEW = 0.05; // a hop that a smaller share of the nodes reach says little, and is left out
const NEAR_CHANCE = 0.03; // a smaller difference from chance is not remarked on

/** `url` is a search's or a data set's. */
export function homophilyPanel(url, { class_counts: counts }) {
  const chart = chartPanel(
    "Homophily by hop",
    "How often a node this many hops away has the same class.",
  );
  const labels = counts.reduce((sum, n) => sum + n, 0);
  const chance = counts.reduce((sum, n) => sum + (n / labels) ** 2, 0);
  const want = feed(
    chart,
    () => get(`${url}/homophily`),
    (all) => {
      const hops = all.filter((each) => each.nodes > FEW * all[0].nodes);
      if (!hops.length)
        return chart.show(empty("Nothing to compare", "No two labelled nodes are connected."));
      chart.plot({
        type: "bar",
        labels: hops.map((each) => each.hop),
        datasets: [
          series(
            "By chance",
            "second",
            hops.map(() => chance),
            { type: "line", pointRadius: 0, borderDash: [5, 4] },
          ),
          series(
            "Same class",
            "accent",
            hops.map((each) => each.mean),
            { borderRadius: 3, maxBarThickness: 44 },
          ),
        ],
        x: axis("Hop", (_, at) => hops[at].hop, {
          grid: { display: false },
          ticks: { maxTicksLimit: 16 },
        }),
        y: percentAxis("Same class", { min: 0, max: 1 }),
        finding: finding(hops, chance),
        tip: ({ dataIndex: at }) =>
          `${percent(hops[at].mean)}, over ${plural(hops[at].nodes, "node")}`,
        columns: ["#Hop", "#Same class", "#Nodes sampled"],
        rows: hops.map((each) => [each.hop, percent(each.mean), count(each.nodes)]),
      });
    },
  );
  // Test labels count once the search has ended.
  return {
    element: chart.element,
    want,
    draw: ({ state }) => want(["succeeded", "failed"].includes(state)),
  };
}

function finding(hops, chance) {
  const [{ hop, mean }] = hops;
  const start = `At hop ${hop}, ${percent(mean)} share a node's class, against ${percent(chance)} by chance`;
  if (mean < chance - NEAR_CHANCE) return `${start}: edges tend to join unlike nodes.`;
  if (mean < chance + NEAR_CHANCE) return `${start}: a neighbour is no likelier to be alike.`;
  const faded = hops.find((each) => each.mean < chance + NEAR_CHANCE);
  return faded
    ? `${start}. That lead is gone by hop ${faded.hop}.`
    : `${start}. Every hop keeps a lead.`;
}

export function widthsPanel(url) {
  const chart = chartPanel(
    "Widths by hop",
    "The room that the best 100 candidates give to each hop.",
  );
  let search;
  const want = feed(
    chart,
    () => get(`${url}/widths`),
    (hops) => {
      if (!hops.length) {
        return chart.show(
          search.best ? empty("No hops", "The best candidates use none.") : noCandidates(search),
        );
      }
      const most = Math.max(...hops.map(({ candidates }) => candidates));
      const bubbles = hops.flatMap(({ hop, counts }) =>
        Object.entries(counts).map(([width, n]) => ({
          x: hop,
          y: Math.log2(width),
          r: 2 + 10 * Math.sqrt(n / most),
          text: `${plural(n, "candidate")} of width ${width}`,
        })),
      );
      const medians = hops.map(({ hop, median }) => ({
        x: hop,
        y: Math.log2(median),
        text: `Median ${figure(median)}`,
      }));
      const widest = Math.max(...hops.map(({ median }) => median));
      const peaks = hops.filter(({ median }) => median === widest).map(({ hop }) => hop);
      const room =
        peaks.length === hops.length
          ? `Every hop has a median width of ${figure(widest)}.`
          : `The widest median, ${figure(widest)}, is at hop${peaks.length > 1 ? "s" : ""} ${peaks.join(", ")}.`;
      const deepest = plural(hops.at(-1).candidates, "candidate");
      const powers = bubbles.map(({ y }) => y);
      chart.plot({
        type: "bubble",
        datasets: [
          series("Median", "accent", medians, { type: "line", pointRadius: 3 }),
          series("Candidates, by area", "soft", bubbles, {
            backgroundColor: colour("soft", "70"),
            borderWidth: 0,
          }),
        ],
        x: wholeAxis(
          "Hop",
          String,
          hops.map(({ hop }) => hop),
        ),
        y: wholeAxis("Width", (power) => compact(2 ** power), powers),
        finding: `${room} The furthest, hop ${hops.at(-1).hop}, is used by ${deepest}.`,
        tip: ({ raw }) => raw.text,
        columns: ["#Hop", "#Candidates", "#Median width", "#Mean width"],
        rows: hops.map((each) => [
          each.hop,
          count(each.candidates),
          figure(each.median),
          figure(each.mean),
        ]),
      });
    },
  );
  return { element: chart.element, draw: (latest) => want(version((search = latest))) };
}

/** A tick at each whole number, and room for a bubble at either end. */
function wholeAxis(text, format, values) {
  const [min, max] = [Math.min(...values) - 0.6, Math.max(...values) + 0.6];
  function afterBuildTicks(scale) {
    scale.ticks = [];
    for (let value = Math.ceil(min); value <= max; value++) scale.ticks.push({ value });
  }
  return axis(text, format, {
    type: "linear",
    min,
    max,
    afterBuildTicks,
    ticks: { maxTicksLimit: 16 },
  });
}
