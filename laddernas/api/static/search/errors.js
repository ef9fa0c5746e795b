// Where the model goes wrong on the test nodes: by homophily, and by class.

import { axis, chartPanel, percentAxis, series } from "../charts.js";
import { h } from "../dom.js";
import { compact, count, percent, plural } from "../format.js";
import { empty, panel } from "../widgets.js";

const CLASSES = 20; // the largest have a row and a column; the others share one

/** Both panels change only when the search gets its model. */
function once(card, draw) {
  let shown;
  function drawIfNew(search) {
    if (shown === search.state) return;
    shown = search.state;
    if (search.confusion?.cells.length) draw(search);
    else if (search.model)
      card.show(empty("No test nodes", "This graph has no test labels to judge by."));
    else
      card.show(empty("No model yet", "Test labels are read only once the search has its model."));
  }
  return { element: card.element, draw: drawIfNew };
}

export function accuracyPanel() {
  const chart = chartPanel(
    "Accuracy by homophily",
    "Test nodes, by the share of neighbours in their class.",
  );
  return once(chart, ({ accuracy_by_homophily: all }) => {
    const bins = all.filter((bin) => bin.nodes);
    if (!bins.length)
      return chart.show(empty("Nothing to compare", "No test node has a labelled neighbour."));
    const range = (bin) => `${Math.round(100 * bin.low)}–${Math.round(100 * bin.high)}`;
    const bars = (label, mark, key) =>
      series(
        label,
        mark,
        bins.map((bin) => bin[key]),
        { borderRadius: 3, maxBarThickness: 36 },
      );
    const [first, last] = [bins[0], bins.at(-1)];
    chart.plot({
      type: "bar",
      labels: bins.map(range),
      datasets: [
        bars("The model", "accent", "model"),
        first.baseline != null && bars("GCN", "soft", "baseline"),
      ].filter(Boolean),
      x: axis(
        "Same class, % (nodes)",
        (_, at) => [range(bins[at]), `(${compact(bins[at].nodes)})`],
        { grid: { display: false }, ticks: { autoSkip: false } },
      ),
      y: percentAxis("Test accuracy", { min: 0, max: 1 }),
      finding:
        first !== last &&
        `The model gets ${percent(last.model)} right where neighbours are most ` +
          `alike, and ${percent(first.model)} where they are least (${plural(first.nodes, "node")}).`,
      tip: ({ dataset, raw }) => `${dataset.label}: ${percent(raw)}`,
      columns: ["Same class, %", "#Nodes", "#The model", "#GCN"],
      rows: bins.map((bin) => [
        range(bin),
        count(bin.nodes),
        percent(bin.model),
        percent(bin.baseline),
      ]),
    });
  });
}

export function confusionPanel() {
  const card = panel(
    "Confusion matrix",
    "Test nodes. Rows are true classes, and columns predicted ones.",
  );
  return once(card, ({ confusion }) => {
    const { names, rows } = matrix(confusion);
    const name = (scope) => (text) => h("th", { scope, title: text }, h("span", text));
    const row = (counts, truth) => {
      const total = counts.reduce((sum, n) => sum + n, 0);
      return h(
        "tr",
        name("row")(names[truth]),
        counts.map((n, guess) =>
          h(
            "td",
            {
              class: [
                truth !== guess ? "wrong" : truth < CLASSES ? "right" : "mixed",
                n ? "" : "none",
              ].join(" "),
              style: `--share: ${n && n / total}`,
              title: `${names[truth]} as ${names[guess]}: ${percent(n && n / total)} of the row`,
            },
            count(n),
          ),
        ),
      );
    };
    const crowded = names.length > 6 && names.some((text) => text.length > 3);
    card.show(
      h("p.finding", commonest(confusion)),
      h(
        "div.scroll",
        h(
          crowded ? "table.confusion.crowded" : "table.confusion",
          h("thead", h("tr", h("td"), names.map(name("col")))),
          h("tbody", rows.map(row)),
        ),
      ),
    );
  });
}

function commonest({ classes, cells }) {
  const [worst] = cells.filter(([truth, guess]) => truth !== guess).sort((a, b) => b[2] - a[2]);
  if (!worst) return "The model makes no mistake on them.";
  const [truth, guess, n] = worst;
  return `The commonest mistake is to take “${classes[truth]}” for “${classes[guess]}”: ${plural(n, "node")}.`;
}

function matrix({ classes, cells }) {
  const sizes = classes.map(() => 0);
  for (const [truth, , n] of cells) sizes[truth] += n;
  const kept = [...classes.keys()]
    .sort((a, b) => sizes[b] - sizes[a])
    .slice(0, CLASSES)
    .sort((a, b) => a - b);
  const names = kept.map((code) => classes[code]);
  if (classes.length > CLASSES) names.push(`${count(classes.length - CLASSES)} more`);
  const place = (code) => (kept.includes(code) ? kept.indexOf(code) : CLASSES);
  const rows = names.map(() => names.map(() => 0));
  for (const [truth, guess, n] of cells) rows[place(truth)][place(guess)] += n;
  return { names, rows };
}
