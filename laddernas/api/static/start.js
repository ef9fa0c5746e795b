// The form that starts a search on a data set.

import { refused, send } from "./api.js";
import { fill, h } from "./dom.js";
import { blame, field, propertiesOf, valuesOf } from "./fields.js";
import { feed } from "./live.js";
import { reportCard } from "./report.js";
import { notice, panel } from "./widgets.js";

const MAIN = {
  time: "Time, in seconds",
  candidates: "Candidates",
  space: "Space",
  metric: "Metric",
};

/** The loading report, beside the form. */
export const startCards = (dataset) =>
  h("div.pair.uneven.tops", reportCard(dataset), startCard(dataset));

function startCard(dataset) {
  const card = panel(
    "Start a search",
    "With no budget, the search picks one that suits the graph.",
  );
  const draw = (properties) => fill(card.body, form(dataset, properties));
  feed(card, () => propertiesOf("SearchRequest"), draw)(0);
  return card.element;
}

function form(dataset, { dataset: _, ...properties }) {
  const main = Object.entries(MAIN).map(([name, title]) =>
    field(name, properties[name], { title }),
  );
  const more = Object.entries(properties)
    .filter(([name]) => !(name in MAIN))
    .map(([name, property]) => field(name, property));
  const problem = h("div");
  let key = newKey(); // a second click, or a retry, gives the same search

  function onsubmit(event) {
    event.preventDefault();
    const body = { dataset: dataset.id, ...valuesOf([...main, ...more]) };
    send("POST", "v1/searches", body, { headers: { "Idempotency-Key": key } }).then(
      (search) => (location.hash = `#/searches/${search.id}`),
      refused(({ message }) => fill(problem, notice("bad", blame(element, message)))),
    );
  }
  const grid = (fields) =>
    h(
      "div.fields",
      fields.map((each) => each.element),
    );
  const element = h(
    "form",
    { onsubmit, oninput: () => (key = newKey()) },
    grid(main),
    h("details", h("summary", "More search options"), grid(more)),
    problem,
    h("div.actions", h("button.primary", "Start search")),
  );
  return element;
}

// randomUUID needs HTTPS.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
