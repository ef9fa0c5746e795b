// Shows the page that the address names.

import { Refusal, visit } from "./api.js";
import { fill } from "./dom.js";
import { datasetPage, datasetsPage } from "./pages/datasets.js";
import { searchPage } from "./pages/search.js";
import { searchesPage } from "./pages/searches.js";
import { signInPage } from "./pages/sign-in.js";
import { uploadPage } from "./pages/upload.js";
import { workersPage } from "./pages/workers.js";
import { failure } from "./widgets.js";

const main = document.querySelector("main");
const PAGES = new Map([
  ["searches", searchesPage],
  ["searches/ID", searchPage],
  ["new", uploadPage],
  ["datasets", datasetsPage],
  ["datasets/ID", datasetPage],
  ["workers", workersPage],
]);
const missingPage = () => fill(main, failure(new Refusal(404, "There is no such page.")));
let shown;

function open(page, ...parameters) {
  visit.end();
  document.title = "laddernas";
  page(main, ...parameters);
}

function route() {
  const [section, id] = (location.hash.slice(2) || "searches").split("/");
  if (shown === `${section}/${id}`) return; // another tab of the same page
  if (shown) main.focus();
  shown = `${section}/${id}`;
  for (const link of document.querySelectorAll(".bar nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
  scrollTo(0, 0);
  open(PAGES.get(id ? `${section}/ID` : section) ?? missingPage, encodeURIComponent(id));
}

addEventListener("hashchange", route);
addEventListener("unauthorized", () => {
  shown = null;
  open(signInPage, route);
});
route();
