// What is drawn over the images. A mark has a `kind`, a `fixed` index, and perhaps a `moving` one.

const YELLOW = "#ffd94d";
const CYAN = "#40e0ff";
const ORANGE = "#ff9a3d";
const WHITE = "#fff";
const STAR = "m0-8 2.4 5.6 6 .5-4.6 3.9 1.4 5.9-5.2-3.2-5.2 3.2 1.4-5.9-4.6-3.9 6-.5z";
const dot = (radius) => `m${-radius} 0a1 1 0 0 0 ${2 * radius} 0a1 1 0 0 0 ${-2 * radius} 0`;

const COMPARED = ["fixed", "moving", "after"];
const KINDS = {
  landmark: { panels: COMPARED, colour: YELLOW, shape: "m-5 0h10m-5-5v10" },
  pair: { panels: [...COMPARED, "doubt"], colour: WHITE, shape: dot(3.5) },
  rejected: { panels: [...COMPARED, "doubt"], colour: "#ff5964", shape: "m-5-5 10 10m0-10-10 10" },
  clicked: { panels: COMPARED, colour: ORANGE, shape: dot(5) },
  match: { panels: ["doubt"], colour: WHITE, shape: dot(1) },
  suggested: { panels: ["doubt"], colour: WHITE, shape: STAR },
  ring: { panels: ["after"], colour: YELLOW },
};

/** Those of the marks that belong on a panel and lie in its slice. */
export function drawMarks(pen, panel, viewer, marks) {
  const side = panel === "moving" ? "moving" : "fixed";
  for (const mark of marks) {
    const { panels, colour, shape } = KINDS[mark.kind] ?? {};
    if (!panels?.includes(panel) || !mark[side]) continue;
    if (mark.radius) drawRing(pen, mark, colour);
    if (!pen.camera.cuts(mark[side])) continue;
    const place = pen.camera.toScreen(mark[side]);
    if (!pen.camera.shows(place)) continue;
    const isSelected = mark === viewer.selected;
    if (panel === "after" && mark.moving) {
      pen.arrow(place, pen.camera.toScreen(viewer.landing(mark)), colour, isSelected ? 2.5 : 1);
    }
    if (!shape) continue;
    pen.symbol(place, shape, colour, isSelected ? 2.5 : 1.5);
    if (isSelected || mark.kind === "clicked" || mark.kind === "rejected") {
      pen.text([place[0] + 9, place[1] - 12], mark.name, colour, "left");
    }
  }
}

/** The circle in which the slice cuts a ball. */
function drawRing(pen, { fixed, radius, name }, colour) {
  const { camera } = pen;
  const height = camera.cuts(fixed)
    ? 0
    : camera.image.between(fixed, fixed.with(camera.across, camera.slice));
  if (height >= radius) return;
  const [x, y] = camera.toScreen(fixed);
  const shown = camera.scale * Math.sqrt(radius ** 2 - height ** 2);
  pen.circle([x, y], shown, colour);
  pen.text([x, Math.max(y - shown, Math.min(y, 9))], name, colour);
}

/** Where the transform puts the selected mark's fixed point, on the moving image. */
export function drawPrediction(pen, { selected, warp }) {
  if (!warp || !KINDS[selected?.kind]?.panels.includes("moving")) return;
  const predicted = warp.forward(selected.fixed);
  const colour = pen.camera.cuts(predicted) ? CYAN : `${CYAN}80`;
  pen.circle(pen.camera.toScreen(predicted), 10, colour, 1.5, [4, 4]);
}

/** The fixed labels, and if `both` the warped ones. The others fade beside a `selected` one. */
export function drawOutlines(pen, labels, selected, both) {
  const matrix = pen.camera.matrix;
  const chosen = labels[selected?.label];
  const colours = both ? [YELLOW, CYAN] : [YELLOW];
  const pathOf = (some, which) => {
    const path = new Path2D();
    for (const label of some) path.addPath(label.outlines(pen.camera)[which], matrix);
    return path;
  };
  colours.forEach((colour, n) => {
    pen.trace(pathOf(labels, n), chosen ? `${colour}50` : colour, 1);
  });
  if (!chosen) return;
  colours.forEach((colour, n) => {
    pen.stroke(pathOf([chosen], n), colour);
  });
  if (both && pen.camera.cuts(chosen.gap[0])) {
    const [from, to] = chosen.gap.map((index) => pen.camera.toScreen(index));
    pen.symbol(from, `L${to}`, WHITE, 2);
  }
}

/** The crosshair, the patient's directions and a scale bar. */
export function drawBearings(pen) {
  const { camera } = pen;
  const [width, height] = camera.screen;
  const arms = "m-26 0h14m24 0h14m-26-26v14m0 24v14";
  pen.symbol(camera.toScreen(camera.crosshair), arms, "#a8d4ff", 2);
  const places = [
    [10, height / 2],
    [width - 10, height / 2],
    [width / 2, 11],
  ];
  [...camera.view.ends].forEach((letter, n) => {
    pen.text(places[n], letter, WHITE);
  });
  const [unit, length] = camera.image.distances;
  const room = width / 4 / (camera.scale * length);
  const power = 10 ** Math.floor(Math.log10(room));
  const shown = power * ([5, 2].find((times) => times * power <= room) ?? 1);
  pen.symbol([10, height - 8], `h${shown * length * camera.scale}`, WHITE);
  pen.text([10, height - 19], `${Number(shown.toPrecision(1))} ${unit}`, WHITE, "left");
}
