// The toolbar, and the sliders and the readout of each image.

import { all, byId, chosen } from "./elements.js";
import { SIDES } from "./viewer.js";

export const ZOOM = 1.5; // Of a button or a key.
const SLIDER_STEPS = 256; // At least.

export function connectControls(viewer) {
  const toolbar = document.querySelector(".toolbar");
  toolbar.addEventListener("input", ({ target }) => {
    if (target.id === "fade") toolbar.querySelector("[value=fade]").checked = true;
    if (target.name === "view") viewer.turn(target.value);
    viewer.changed();
  });
  viewer.turn(chosen("view"));
  for (const [id, factor] of Object.entries({ "zoom-in": ZOOM, "zoom-out": 1 / ZOOM })) {
    byId(id).addEventListener("click", () => {
      const isLinked = viewer.warp && !viewer.isHeld;
      for (const side of isLinked ? ["fixed"] : SIDES) viewer.zoom(side, factor);
    });
  }
  byId("whole").addEventListener("click", () => viewer.showWhole());

  for (const side of SIDES) {
    const camera = viewer.cameras[side];
    const setters = {
      slice: (value) => viewer.step(side, camera.across, Math.round(value) - camera.slice),
      level: (level) => setWindow(viewer, side, level, camera.image.window),
      window: (width) => setWindow(viewer, side, camera.image.level, width),
    };
    for (const input of all(`[data-side=${side}]`)) {
      input.addEventListener("input", () => {
        if (Number.isFinite(input.valueAsNumber)) setters[input.name](input.valueAsNumber);
      });
      input.addEventListener("blur", () => viewer.changed());
    }
  }
}

export function setWindow(viewer, side, level, width) {
  const { image } = viewer.cameras[side];
  Object.assign(image, { level, window: Math.max(width, sliderStep(image)) });
  viewer.changed();
}

/** Make the controls say what is shown. A number that is being typed is left alone. */
export function updateControls(viewer) {
  for (const side of SIDES) {
    const { image, crosshair, across, slice } = viewer.cameras[side];
    const outside = image.contains(crosshair) ? "" : ", outside the image";
    byId(`${side}-place`).value = `(${image.spelled(crosshair)}) ${image.readout.unit}${outside}`;
    const step = sliderStep(image);
    const ranges = {
      slice: [slice, 0, image.size[across] - 1, 1],
      level: [image.level, image.values[0], image.values.at(-1), step],
      window: [image.window, step, 2 * image.range, step],
    };
    for (const input of all(`[data-side=${side}]`)) {
      const [value, min, max, step] = ranges[input.name];
      const rounded = (x) => Number((Math.round(x / step) * step).toPrecision(12));
      if (input.type === "range") Object.assign(input, { min: rounded(min), max });
      else if (input === document.activeElement) continue;
      Object.assign(input, { step, value: rounded(value) });
    }
  }
}

const sliderStep = (image) => 10 ** Math.floor(Math.log10(image.range / (SLIDER_STEPS - 1)));
