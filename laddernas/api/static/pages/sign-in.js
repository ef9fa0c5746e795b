// Trades the token for a cookie, and signs out. The token itself is never kept.

import { send } from "../api.js";
import { fill, h } from "../dom.js";
import { attempt } from "../widgets.js";

const signOut = document.getElementById("sign-out");

/** Scripts cannot see the cookie, so this remembers that there is one to sign out of. */
function remember(signedIn) {
  localStorage.setItem("signed-in", signedIn);
  signOut.hidden = !signedIn;
}

signOut.hidden = localStorage.getItem("signed-in") !== "true";
signOut.onclick = () =>
  send("DELETE", "v1/session").then(
    () => dispatchEvent(new Event("unauthorized")),
    (error) => fill(document.getElementById("outage"), `Not signed out. ${error.message}`),
  );

export function signInPage(main, goOn) {
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const problem = h("div");
  async function signIn() {
    await send("POST", "v1/session", { token: token.value.trim() });
    remember(true);
    goOn();
  }
  const onsubmit = (event) => (event.preventDefault(), attempt(problem, signIn()));
  remember(false);
  document.title = "Sign in · laddernas";
  fill(
    main,
    h(
      "form.card.sign-in",
      { onsubmit },
      h("h1", "Sign in"),
      h(
        "p.hint",
        "This server needs the token that it was started with, as ",
        h("code", "LADDERNAS_TOKEN"),
        ".",
      ),
      h("label.field", h("span", "Token"), token),
      problem,
      h("button.primary", "Sign in"),
    ),
  );
  token.focus();
}
