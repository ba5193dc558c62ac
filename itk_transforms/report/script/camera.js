// Which part of which slice of an image is in view. Places on the screen are in CSS pixels.

import { clamp } from "./vectors.js";

const WIDEST_VOXEL = 64; // Pixels.

export class Camera {
  magnification = 0; // Pixels per physical length. The whole image is the least that is shown.
  screen = [1, 1];

  constructor(image) {
    this.image = image;
    this.crosshair = image.middle;
    this.target = image.middle;
    this.turn();
  }

  /** Look in the direction of this name, if the image has such slices. */
  turn(name) {
    this.view = this.image.views.find((view) => view.name === name) ?? this.image.views[0];
    this.axes = [this.view.right[0], this.view.down[0]];
    this.signs = [this.view.right[1], this.view.down[1]];
    this.across = this.view.across[0];
  }

  get slice() {
    return Math.round(this.image.within(this.crosshair)[this.across]);
  }

  get scale() {
    const { size, spacing } = this.image;
    const fits = this.axes.map((axis, n) => this.screen[n] / (size[axis] * spacing[axis]));
    const closest = WIDEST_VOXEL / this.image.finest;
    return Math.max(Math.min(...fits), Math.min(this.magnification, closest));
  }

  /** The pixels that one voxel takes, rightwards and downwards. */
  get voxel() {
    const scale = this.scale;
    return this.axes.map((axis) => scale * this.image.spacing[axis]);
  }

  /** The index in the middle of the screen: as near to `target` as leaves the image in view. */
  get centre() {
    const centre = this.target.with(this.across, this.slice);
    this.voxel.forEach((pixels, n) => {
      const count = this.image.size[this.axes[n]];
      const half = Math.min(this.screen[n] / pixels, count) / 2;
      centre[this.axes[n]] = clamp(centre[this.axes[n]], half - 0.5, count - 0.5 - half);
    });
    return centre;
  }

  /** From an index's two coordinates within the slice to the screen. */
  get matrix() {
    const centre = this.centre;
    const [a, d] = this.voxel.map((pixels, n) => pixels * this.signs[n]);
    const [e, f] = [a, d].map((step, n) => this.screen[n] / 2 - step * centre[this.axes[n]]);
    return new DOMMatrix([a, 0, 0, d, e, f]);
  }

  toScreen(index) {
    const { a, d, e, f } = this.matrix;
    return [a * index[this.axes[0]] + e, d * index[this.axes[1]] + f];
  }

  toIndex([x, y]) {
    const { a, d, e, f } = this.matrix;
    return this.inSlice((x - e) / a, (y - f) / d);
  }

  /** The index that has these two coordinates within the slice. */
  inSlice(first, second, slice = this.slice) {
    const index = [slice, slice, slice];
    index[this.axes[0]] = first;
    index[this.axes[1]] = second;
    return index;
  }

  /** Whether this is the slice nearest to an index. */
  cuts(index) {
    return Math.round(index[this.across]) === this.slice;
  }

  /** Pan so that an index comes to a place on the screen. */
  bring(index, place) {
    const shown = this.toIndex(place);
    this.target = this.centre.map((x, axis) => x + index[axis] - shown[axis]);
  }

  zoom(factor, place) {
    const index = this.toIndex(place);
    const from = factor > 1 ? this.scale : Math.min(this.scale, this.magnification);
    this.magnification = from * factor;
    this.bring(index, place);
  }

  shows(place) {
    return place.every((x, n) => x >= 0 && x <= this.screen[n]);
  }

  /** Pan to the crosshair, if it is out of sight. */
  reveal() {
    if (!this.shows(this.toScreen(this.crosshair))) this.target = this.crosshair;
  }

  /**
   * The places at which to sample what is in view: every voxel, or else `density` of them for each
   * pixel. `box` is the rectangle that they cover, in the coordinates of `matrix`.
   */
  lattice(density) {
    const [centre, slice] = [this.centre, this.slice];
    const [right, down] = this.voxel.map((pixels, n) => {
      const step = Math.max(1, 1 / (pixels * density));
      const [middle, half] = [centre[this.axes[n]] + 0.5, this.screen[n] / pixels / 2];
      const first = Math.max(0, Math.floor((middle - half) / step) - 1);
      const end = Math.min(this.image.size[this.axes[n]], middle + half + step) / step;
      return { step, start: first * step - 0.5, count: Math.max(1, Math.round(end) - first) };
    });
    const along = ({ start, step }, n) => start + (n + 0.5) * step;
    return {
      columns: right.count,
      rows: down.count,
      box: [right.start, down.start, right.count * right.step, down.count * down.step],
      index: (column, row) => this.inSlice(along(right, column), along(down, row), slice),
    };
  }
}
