// A candidate as a ladder on its side: a rung for each hop, as long as the logarithm of its width.

import { h } from "../dom.js";
import { compact } from "../format.js";

const [STEP, HEIGHT, RUNG] = [34, 32, 10];

/** Whether the widths are those of hops, and not of layers or relations. */
export const hasHops = ({ model }) => model.startsWith("ladder") || model === "stacked-ladder";

export function describe({ hop_dims: widths, candidate }) {
  const own = candidate.own_dim ? `hop 0: ${candidate.own_dim}; ` : "";
  const kind = hasHops(candidate)
    ? "hops"
    : candidate.model.includes("ladder")
      ? "relations"
      : "layers";
  return `${own}${kind}: ${widths.join(", ") || "none"}`;
}

/** Draws ladders to one scale, with each hop at the same place in all of them. */
export function ladders(ranked) {
  const rungsOf = ({ hop_dims: widths, candidate }) => [candidate.own_dim ?? 0, ...widths];
  const all = ranked.map(rungsOf);
  const places = Math.max(1, ...all.map((rungs) => rungs.length));
  const widest = Math.max(2, ...all.flat());
  const centre = (hop) => STEP * (hop + 0.5);
  const reach = (width) => 2 + ((HEIGHT / 2 - 2) * Math.log2(width)) / Math.log2(widest);
  const picture = (height, label, ...content) =>
    h(
      "svg.ladder",
      {
        viewBox: `0 0 ${STEP * places} ${height}`,
        width: STEP * places,
        role: "img",
        "aria-label": label,
      },
      content,
    );

  function draw(each) {
    const rungs = rungsOf(each)
      .map((width, hop) => ({ width, hop }))
      .filter(({ width }) => width);
    const rail = (side) =>
      rungs.map(({ width, hop }) => [centre(hop), HEIGHT / 2 + side * reach(width)]);
    return picture(
      HEIGHT + 13,
      describe(each),
      h("polygon", { points: [...rail(-1), ...rail(1).reverse()].join(" ") }),
      rungs.map(({ width, hop }) =>
        h(
          "g",
          { class: !hop ? "own" : !hasHops(each.candidate) && "layer" },
          h("rect", {
            x: centre(hop) - RUNG / 2,
            y: HEIGHT / 2 - reach(width),
            width: RUNG,
            height: 2 * reach(width),
            rx: 2,
          }),
          h("text", { x: centre(hop), y: HEIGHT + 11 }, width > 9999 ? compact(width) : width),
        ),
      ),
    );
  }
  const hops = Array.from({ length: places }, (_, hop) =>
    h("text", { x: centre(hop), y: 11 }, hop),
  );
  return { draw, ruler: picture(13, `from hop 0 to hop ${places - 1}`, hops) };
}
