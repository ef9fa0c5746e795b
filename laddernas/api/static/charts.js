// A card with a chart, and with the same numbers as a table for keyboards and screen readers.

import { visit } from "./api.js";
import { fill, h, update } from "./dom.js";
import { panel, table } from "./widgets.js";

const scheme = matchMedia("(prefers-color-scheme: dark)");
const style = getComputedStyle(document.documentElement);

/** A colour of the style sheet. It is a function, so a chart looks it up whenever it draws. */
export const colour =
  (name, alpha = "") =>
  () =>
    style.getPropertyValue(`--${name}`) + alpha;

export const series = (label, mark, data, more) => ({
  label,
  mark,
  data,
  borderColor: colour(mark),
  backgroundColor: colour(mark),
  ...more,
});

export const axis = (text, format, { ticks, ...more } = {}) => ({
  title: { display: true, text, color: colour("muted") },
  ticks: { color: colour("muted"), maxRotation: 0, maxTicksLimit: 7, callback: format, ...ticks },
  grid: { color: colour("grid"), drawTicks: false },
  border: { display: false },
  ...more,
});

export const percentAxis = (text, more) =>
  axis(text, (score) => `${+(100 * score).toFixed(1)}%`, more);

/** Ticks at each power of ten, and between them where the range is short. */
export const logAxis = (text, format) =>
  axis(text, format, {
    type: "logarithmic",
    afterBuildTicks(scale) {
      const [low, high] = [scale.min, scale.max].map(Math.log10);
      if (high - low < 0.7) return;
      scale.ticks = [];
      for (let power = Math.floor(low); power <= high; power++) {
        for (const step of high - low > 2.5 ? [1] : [1, 2, 5]) {
          const value = step * 10 ** power;
          if (value >= scale.min && value <= scale.max) scale.ticks.push({ value });
        }
      }
    },
  });

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, locale: "en" });
Chart.defaults.font.family = style.fontFamily;
Chart.defaults.scale.ticks.padding = 8;
Chart.defaults.elements.line.borderWidth = 2;
Chart.defaults.plugins.tooltip.displayColors = false;
Chart.defaults.plugins.legend.display = false;

export function chartPanel(title, hint) {
  const base = panel(title, hint);
  const canvas = h("canvas", { role: "img", "aria-label": `${title}. A table follows.` });
  const [legend, caption, numbers] = [h("ul.legend"), h("p.finding"), h("div")];
  let chart, listed;
  const list = () => details.open && update(numbers, table(...listed));
  const details = h(
    "details.numbers",
    { ontoggle: list },
    h("summary", "Show as a table"),
    numbers,
  );
  const figure = h("div", { hidden: true }, caption, legend, h("div.chart", canvas), details);
  base.element.append(figure);
  const { signal } = visit;
  scheme.addEventListener("change", () => chart?.update(), { signal });
  signal.addEventListener("abort", () => chart?.destroy());

  return {
    element: base.element,
    show(...content) {
      figure.hidden = true;
      base.show(content);
    },
    /** `tip` gives the lines of a point's tooltip; `columns` and `rows` are the table's. */
    plot({ type, labels, datasets, x, y, tip, finding, columns, rows, plugins, layout = {} }) {
      fill(base.body);
      figure.hidden = false;
      update(caption, finding);
      update(
        legend,
        datasets.map((each) =>
          h(
            "li",
            { class: each.pointRadius === 0 && "line", style: `--mark: var(--${each.mark})` },
            each.label,
          ),
        ),
      );
      listed = [columns, rows];
      list();
      const data = { labels, datasets };
      const options = {
        scales: { x, y },
        layout,
        interaction: { mode: "nearest", intersect: false },
        plugins: { tooltip: { callbacks: { title: () => "", label: tip } } },
      };
      if (chart) Object.assign(chart, { data, options }).update();
      else chart = new Chart(canvas, { type, data, options, plugins });
    },
  };
}
