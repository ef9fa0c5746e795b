// Keeping what is shown current.

import { get, refused, visit } from "./api.js";
import { fill } from "./dom.js";
import { failure, loading } from "./widgets.js";

const outage = document.getElementById("outage");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * A page that follows one document. `build` runs with the first answer, and returns the function
 * that draws each. It is given `refresh`, which asks again at once.
 */
export async function follow(main, url, build, seconds = 1) {
  const { signal } = visit;
  let draw, refresh;
  const show = (answer) => {
    fill(outage);
    draw ??= build(answer, () => refresh());
    draw(answer);
  };
  const fail = (error) => {
    if (draw && error.passing) return fill(outage, `${error.message} Trying again…`);
    if (!error.passing) visit.end();
    fill(
      main,
      failure(error, () => location.reload()),
    );
  };
  signal.addEventListener("abort", () => fill(outage));
  document.addEventListener("visibilitychange", () => refresh(), { signal });
  fill(main, loading());
  while (!signal.aborted) {
    const asked = new Promise((resolve) => (refresh = resolve));
    await get(url).then(show, refused(fail));
    await Promise.race([asked, sleep(1000 * (document.hidden ? 30 : seconds))]);
  }
}

/** Returns `want(version)`, which loads and draws a panel, or several, whenever the version is new. */
export function feed(panels, load, draw) {
  const { signal } = visit;
  const show = (state) => [panels].flat().forEach((panel) => panel.show(state()));
  let wanted, busy;
  async function run() {
    const [version, started] = [wanted, performance.now()];
    busy = true;
    await load().then(draw, refused(fail));
    await sleep(performance.now() - started); // a slow query takes half of the time at most
    busy = false;
    if (wanted !== undefined && wanted !== version && !signal.aborted) run();
  }
  function fail(error) {
    show(() => failure(error, () => (show(loading), run())));
    if (!error.status) wanted = undefined; // ask again once the server is back
  }
  return (version) => {
    if (version === wanted) return;
    wanted = version;
    if (!busy) run();
  };
}
