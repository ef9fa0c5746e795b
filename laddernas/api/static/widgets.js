// The pieces that every page is made of.

import { refused } from "./api.js";
import { fill, h, update } from "./dom.js";
import { words } from "./format.js";

export function heading(title, ...actions) {
  document.title = `${title} · laddernas`;
  return h("div.heading", h("h1", title), h("div.actions", actions));
}

export const card = (title, hint, ...content) =>
  h("section.card", h("header", h("h2", title), hint && h("p.hint", hint)), content);

/** A card that starts out loading. `show` changes its content. */
export function panel(title, hint, ...controls) {
  const body = h("div", loading());
  const show = (...content) => update(body, content);
  return { element: card(title, hint, controls, body), body, show };
}

export const loading = (text = "Loading…") => h("div.state.loading", { role: "status" }, text);

export const empty = (title, text, ...actions) =>
  h("div.state", h("strong", title), text && h("p", text), h("div.actions", actions));

export function failure(error, retry) {
  const missing = error.status === 404;
  const action = missing
    ? h("a.button", { href: "#/searches" }, "See all searches")
    : h("button", { onclick: retry }, "Try again");
  const state = empty(missing ? "Not found" : "This could not be loaded", error.message, action);
  return h("div.failure", { role: "alert" }, state);
}

export const notice = (tone, ...content) =>
  h(`p.notice.${tone}`, { role: tone === "bad" && "alert" }, content);

export const badge = (state) => h(`span.badge.${state}`, words(state));

export const tiles = (items) =>
  h(
    "dl.tiles",
    items.map(([name, value, detail]) =>
      h("div", h("dt", name), h("dd", value, detail && h("small", detail))),
    ),
  );

export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

/** A table that scrolls sideways if it must. A name that starts with # is a column of numbers. */
export function table(names, rows, kind = "plain") {
  const columns = names.map((name) => [name.replace(/^#/, ""), name.startsWith("#") && "number"]);
  const cell = (content, at) =>
    h("td", { class: columns[at][1], "data-name": columns[at][0] }, content);
  const header = columns.map(([name, style]) => h(name ? "th" : "td", { class: style }, name));
  const body = rows.map((row) => h("tr", row.map(cell)));
  return h("div.scroll", h(`table.${kind}`, h("thead", h("tr", header)), h("tbody", body)));
}

/** Resolves to whether the user chose `action`. With none, it only informs. */
export function dialog(title, content, action) {
  const buttons = h(
    "form.actions",
    { method: "dialog" },
    h("button", { autofocus: true }, action ? "Keep it" : "Close"),
    action && h("button.danger", { value: "yes" }, action),
  );
  const element = h("dialog", { "aria-label": title }, h("h2", title), content, buttons);
  document.querySelector("main").append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.onclose = () => (element.remove(), resolve(element.returnValue === "yes"));
  });
}

/** Await a request that the user asked for, and show a refusal in `place`. */
export function attempt(place, request) {
  fill(place);
  return request.catch(refused((error) => fill(place, notice("bad", error.message))));
}
