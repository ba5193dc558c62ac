// The viewer. page.py joins this module and those that it imports into the page's one script, so
// no two of them may declare the same name.

import { connectControls, updateControls } from "./controls.js";
import { connectCorrecting } from "./correcting.js";
import { all, byId, say } from "./elements.js";
import { connectPanel } from "./gestures.js";
import { ShownImage } from "./image.js";
import { connectLinks } from "./links.js";
import { Pairs } from "./pairs.js";
import { drawPanels, loadLayers } from "./panels.js";
import { SIDES, Viewer } from "./viewer.js";
import { Warp } from "./warp.js";

async function start() {
  const { registration, ...images } = JSON.parse(byId("viewer-data").dataset.json);
  const [fixed, moving, warp, layers] = await Promise.all([
    ...SIDES.map((side) => ShownImage.load(side, images[side])),
    registration ? Warp.load(registration.warp) : null,
    registration ? loadLayers(registration) : null,
  ]);
  const viewer = new Viewer(fixed, moving, warp);
  const pairs = new Pairs(viewer, `gpwarp ${byId("viewer-data").dataset.key}`);
  const marks = [...(registration?.marks ?? []), ...connectLinks(viewer, layers?.labels)];
  keepDrawn(viewer, () => drawPanels(viewer, layers, [...marks, ...pairs.list]));
  connectControls(viewer);
  connectCorrecting(viewer, pairs);
  for (const canvas of all("#viewer canvas")) connectPanel(canvas, viewer, pairs);
  if (registration) viewer.point("fixed", fixed.within(registration.centre).map(Math.round));
  for (const image of [fixed, moving]) await image.volume.decodeAll(() => viewer.isDragging);
}

/** Draw once in each frame in which anything has changed. The viewer is busy until then. */
function keepDrawn(viewer, draw) {
  let isDue = false;
  viewer.addEventListener("change", () => {
    if (isDue) return;
    isDue = true;
    byId("screens").ariaBusy = true;
    requestAnimationFrame(() => {
      isDue = false;
      updateControls(viewer);
      draw();
      byId("screens").ariaBusy = false;
    });
  });
  const measure = () => {
    const { width, height } = byId("fixed").getBoundingClientRect();
    const [oldWidth, oldHeight] = viewer.cameras.fixed.screen;
    if (!width || (width === oldWidth && height === oldHeight)) return;
    for (const side of SIDES) viewer.cameras[side].screen = [width, height];
    viewer.changed();
  };
  new ResizeObserver(measure).observe(byId("fixed"));
  measure();
}

start().catch((error) => {
  say(`This browser could not show the images (${error.message}). Try a newer one.`);
  throw error;
});
