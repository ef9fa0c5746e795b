// What several panels ask of a search.

import { empty } from "../widgets.js";

export const isActive = (search) => ["queued", "running"].includes(search.state);

/** Changes whenever the search's trials may have. */
export const version = (search) =>
  [search.state, search.phase, search.candidates, search.failed_trials].join();

export const noCandidates = (search) =>
  isActive(search)
    ? empty("No candidates yet", "This fills in as they are trained.")
    : empty("No candidates", "None was trained in this search.");
