// What is being looked at: a camera on each image, which the transform links to the other.

import { Camera } from "./camera.js";

export const SIDES = ["fixed", "moving"];
const CLOSE_VIEW = 120; // Voxels across the screen, at least, when a link has been followed.

export class Viewer extends EventTarget {
  selected = null; // The mark that was last followed or edited.
  isHeld = false; // While a point is being placed, each camera stays where it is put.
  isDragging = false;

  /** Two images that are not registered have no `warp`. */
  constructor(fixed, moving, warp) {
    super();
    this.cameras = { fixed: new Camera(fixed), moving: new Camera(moving) };
    this.warp = warp;
  }

  /** Have the page drawn again. */
  changed() {
    this.dispatchEvent(new Event("change"));
  }

  turn(name) {
    for (const camera of Object.values(this.cameras)) {
      camera.turn(name);
      camera.target = camera.crosshair;
    }
    this.changed();
  }

  /** Put a side's crosshair at an index, and the other side's at the same place. */
  point(side, index) {
    this.cameras[side].crosshair = index;
    this.cameras[side].reveal();
    this.#link(side, (other, carried) => {
      other.crosshair = carried(index);
      other.target = carried(this.cameras[side].centre);
      other.reveal();
    });
  }

  /** Move the crosshair by so many voxels along an axis. */
  step(side, axis, count) {
    const { crosshair, image } = this.cameras[side];
    const from = image.within(crosshair);
    this.point(side, image.within(from.with(axis, Math.round(from[axis]) + count)));
  }

  pan(side, index, place) {
    this.cameras[side].bring(index, place);
    this.#frameAlike(side);
  }

  /** About a place on the screen, or else about the crosshair. */
  zoom(side, factor, place) {
    const camera = this.cameras[side];
    if (!place) camera.reveal();
    camera.zoom(factor, place ?? camera.toScreen(camera.crosshair));
    this.#frameAlike(side);
  }

  showWhole() {
    for (const camera of Object.values(this.cameras)) camera.magnification = 0;
    this.changed();
  }

  /** Where the warped image shows a mark's moving point. */
  landing(mark) {
    return mark.moving ? this.warp?.inverse(mark.moving, mark.fixed) : null;
  }

  /** Look closely at a mark, with each of its points in its own slice. */
  visit(mark) {
    const { fixed, moving } = this.cameras;
    const gap = fixed.image.between(mark.fixed, this.landing(mark) ?? mark.gap?.[1] ?? mark.fixed);
    const extent = Math.max(CLOSE_VIEW * fixed.image.finest, 3 * gap, 3 * (mark.radius ?? 0));
    if (this.warp) {
      fixed.magnification = Math.min(...fixed.screen) / extent;
      moving.magnification = fixed.magnification / this.warp.stretch;
    }
    fixed.target = fixed.crosshair = mark.fixed;
    moving.crosshair = mark.moving ?? this.warp?.forward(mark.fixed) ?? moving.crosshair;
    moving.target = moving.crosshair;
    this.selected = mark;
    this.changed();
  }

  #frameAlike(side) {
    const { centre, magnification } = this.cameras[side];
    this.#link(side, (other, carried) => {
      other.target = carried(centre);
      other.magnification = magnification * this.warp.stretch ** (side === "fixed" ? -1 : 1);
    });
  }

  /** Let `follow` move the other camera. It is given the function that carries an index there. */
  #link(side, follow) {
    const { fixed, moving } = this.cameras;
    if (this.warp && !this.isHeld) {
      if (side === "fixed") follow(moving, (index) => this.warp.forward(index));
      else follow(fixed, (index) => this.warp.inverse(index, fixed.crosshair));
    }
    this.changed();
  }
}
