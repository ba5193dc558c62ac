// The pairs that the user clicks. Each is a mark of the kind "clicked".

import { byId, say } from "./elements.js";
import { distance } from "./vectors.js";

const GRASP = 8; // Pixels from a point, within which the pointer takes hold of it.

export class Pairs extends EventTarget {
  isAdding = false;
  awaited = null; // The pair and the side whose point the next click gives.
  deleted = [];

  /** The browser keeps them under `key`, so that reloading the page loses nothing. */
  constructor(viewer, key) {
    super();
    Object.assign(this, { viewer, key });
    this.list = withStorage(() => JSON.parse(localStorage.getItem(key))) ?? [];
  }

  get complete() {
    return this.list.filter((pair) => pair.moving);
  }

  setAdding(isAdding) {
    this.isAdding = isAdding;
    this.cancel();
  }

  /** The pair that has a point on the screen beside this index. */
  near(side, index) {
    const camera = this.viewer.cameras[side];
    const isNear = (point) =>
      camera.cuts(point) && distance(camera.toScreen(point), camera.toScreen(index)) <= GRASP;
    return this.list.findLast((pair) => pair[side] && isNear(pair[side]));
  }

  /** A click on a panel places a point, selects a pair, or else moves the crosshair. */
  press(side, index) {
    const pair = this.near(side, index);
    if (this.awaited || (this.isAdding && side === "fixed" && !pair)) {
      this.place(side, index);
      return;
    }
    this.viewer.selected = pair ?? this.viewer.selected;
    this.viewer.point(side, index);
  }

  /** Give the awaited point, or begin a pair. The fixed point of a half pair may be given again. */
  place(side, index) {
    const { viewer, awaited } = this;
    if (!viewer.cameras[side].image.contains(index)) {
      say(`That place lies outside the ${side} image.`);
    } else if (awaited?.side === side) {
      awaited.pair[side] = index;
      viewer.point(side, index);
      this.#await(null);
      if (side === "moving") focusInStead("moving", "fixed");
    } else if (side === "fixed" && !awaited?.pair.moving) {
      const pair = awaited?.pair ?? this.#begin();
      pair.fixed = index;
      viewer.isHeld = false;
      viewer.point(side, index);
      this.awaitPoint(pair, "moving");
    } else {
      this.#prompt();
    }
  }

  /** Have the next click on that side give a pair's point. */
  awaitPoint(pair, side) {
    this.viewer.selected = pair;
    this.#await({ pair, side });
    byId(side).focus({ preventScroll: true });
  }

  move(pair, side, index) {
    const camera = this.viewer.cameras[side];
    camera.crosshair = pair[side] = camera.image.within(index);
    this.viewer.selected = pair;
    this.#changed();
  }

  /** Stop waiting for a point, and drop a pair that has only one. */
  cancel() {
    if (this.awaited && !this.awaited.pair.moving) this.viewer.selected = null;
    this.list = this.complete;
    this.#await(null);
  }

  remove(pair) {
    if (!this.list.includes(pair)) return;
    if (pair.moving) this.deleted.push(pair);
    this.list = this.list.filter((other) => other !== pair);
    this.viewer.selected = null;
    this.cancel();
  }

  restore() {
    this.list.push(this.deleted.pop());
    this.cancel();
  }

  #begin() {
    const number = Math.max(0, ...[...this.list, ...this.deleted].map((pair) => pair.number)) + 1;
    const pair = { kind: "clicked", number, name: `P${number}` };
    this.list.push(pair);
    this.isAdding = true;
    return pair;
  }

  #await(awaited) {
    this.awaited = awaited;
    this.viewer.isHeld = Boolean(awaited);
    this.#prompt();
    this.#changed();
  }

  #prompt() {
    const { pair, side } = this.awaited ?? {};
    const count = this.complete.length;
    const sofar = count ? `${count} ${count > 1 ? "pairs" : "pair"} so far. ` : "";
    const next = this.isAdding
      ? "Click a place in the fixed image."
      : "To correct a place, press Add pairs.";
    if (!pair) say(sofar + next);
    else if (pair[side]) say(`Click the new place of ${pair.name} in the ${side} image.`);
    else {
      const ring = this.viewer.warp ? " The dashed ring is where the transform puts it." : "";
      say(`Now click the same place in the moving image.${ring} Escape cancels.`);
    }
  }

  #changed() {
    withStorage(() => localStorage.setItem(this.key, JSON.stringify(this.complete)));
    this.dispatchEvent(new Event("change"));
    this.viewer.changed();
  }
}

function focusInStead(from, to) {
  if (document.activeElement === byId(from)) byId(to).focus({ preventScroll: true });
}

/** A browser may forbid storage, or have no room. The page then works without it. */
function withStorage(use) {
  try {
    return use();
  } catch {
    return null;
  }
}
