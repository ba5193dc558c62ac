// What the pointer and the keys do on a panel.

import { setWindow, ZOOM } from "./controls.js";
import { distance, minus } from "./vectors.js";

const STILL = 4; // Pixels. A press that moves less is a click.
const NOTCH = 100; // The wheel's turn for one slice, or for one `ZOOM`.
const LONG_STEP = 10; // Voxels.
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [1, -1], ArrowDown: [1, 1] };

export function connectPanel(canvas, viewer, pairs) {
  const side = canvas.id === "moving" ? "moving" : "fixed";
  connectPointer(canvas, side, viewer, pairs);
  connectWheel(canvas, side, viewer, pairs);
  canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const act = keyAction(event, side, viewer, pairs);
    if (!act) return;
    event.preventDefault();
    act();
  });
}

function placeOf(event, canvas) {
  const { left, top } = canvas.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

function connectPointer(canvas, side, viewer, pairs) {
  const camera = viewer.cameras[side];
  let press = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    const start = placeOf(event, canvas);
    press = {
      start,
      drag: dragAction(start, event.shiftKey, side, viewer, pairs),
      hasMoved: false,
    };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!press || !event.isPrimary) return;
    const place = placeOf(event, canvas);
    press.hasMoved ||= distance(place, press.start) >= STILL;
    viewer.isDragging = press.hasMoved;
    if (press.hasMoved) press.drag(place);
  });
  canvas.addEventListener("pointerup", () => {
    if (press && !press.hasMoved) pairs.press(side, camera.toIndex(press.start));
  });
  canvas.addEventListener("lostpointercapture", () => {
    press = null;
    viewer.isDragging = false;
    viewer.changed();
  });
}

/** What a drag from `start` does with each further place: set the window, move a point, or pan. */
function dragAction(start, withShift, side, viewer, pairs) {
  const camera = viewer.cameras[side];
  const [index, { level, window, range }] = [camera.toIndex(start), camera.image];
  if (withShift) {
    return (place) => {
      const [wider, higher] = minus(place, start).map((x) => (x * range) / camera.screen[0]);
      setWindow(viewer, side, level + higher, window + wider);
    };
  }
  const pair = pairs.near(side, index);
  if (pair) return (place) => pairs.move(pair, side, camera.toIndex(place));
  return (place) => viewer.pan(side, index, place);
}

/** Until a panel is in use, the wheel scrolls the page as usual. A pinch comes with Ctrl. */
function connectWheel(canvas, side, viewer, pairs) {
  const camera = viewer.cameras[side];
  let turned = 0;
  const listener = (event) => {
    if (!(event.ctrlKey || pairs.isAdding || document.activeElement === canvas)) return;
    event.preventDefault();
    const notches = Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / NOTCH, 1);
    if (event.ctrlKey || camera.image.size[camera.across] === 1) {
      viewer.zoom(side, ZOOM ** -notches, placeOf(event, canvas));
      return;
    }
    turned -= notches;
    if (Math.abs(turned) < 0.5) return;
    viewer.step(side, camera.across, Math.sign(turned) * camera.view.across[1]);
    turned = 0;
  };
  canvas.addEventListener("wheel", listener, { passive: false });
}

function keyAction({ key, shiftKey }, side, viewer, pairs) {
  const camera = viewer.cameras[side];
  const step = ([axis, sign], way) =>
    viewer.step(side, axis, sign * way * (shiftKey ? LONG_STEP : 1));
  if (key in ARROWS) {
    const [direction, way] = ARROWS[key];
    return () => step(direction ? camera.view.down : camera.view.right, way);
  }
  return {
    PageUp: () => step(camera.view.across, 1),
    PageDown: () => step(camera.view.across, -1),
    "+": () => viewer.zoom(side, ZOOM),
    "=": () => viewer.zoom(side, ZOOM),
    "-": () => viewer.zoom(side, 1 / ZOOM),
    0: () => viewer.showWhole(),
    Enter: () => pairs.place(side, camera.crosshair),
    Escape: () => pairs.cancel(),
    Delete: () => pairs.remove(viewer.selected),
    Backspace: () => pairs.remove(viewer.selected),
  }[key];
}
