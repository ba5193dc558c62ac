// One of the two images: its voxels, its window, and its places as its file has them.

import { all } from "./elements.js";
import { clamp, mapped, minus, within } from "./vectors.js";
import { spans, Volume } from "./volume.js";

export class ShownImage {
  /** `described` comes from `Volume.for_script` in volume.py. */
  static async load(side, described) {
    const { size, channels, window } = described;
    const volume = await Volume.ofSheets(size, channels, all(`#viewer-data .${side}`));
    const [level, width] = [(window[0] + window[1]) / 2, window[1] - window[0]];
    return Object.assign(new ShownImage(), described, { volume, level, window: width });
  }

  /** The span of the values that the page holds. */
  get range() {
    return this.values.at(-1) - this.values[0];
  }

  get middle() {
    return this.size.map((count) => Math.floor((count - 1) / 2));
  }

  /** The shortest edge of a voxel, among the axes that have more than one. */
  get finest() {
    return Math.min(...this.spacing.filter((_, axis) => axis === 0 || this.size[axis] > 1));
  }

  contains(index) {
    return index.every((x, axis) => spans(this.size[axis], x));
  }

  /** The nearest index at which the image has voxels. */
  within(index) {
    return within(this.size, index);
  }

  /** The physical distance between two indices. */
  between(a, b) {
    return Math.hypot(...minus(a, b).map((x, axis) => x * this.spacing[axis]));
  }

  /** An index as the report's tables give it. */
  spelled(index) {
    const { matrix, decimals } = this.readout;
    const numbers = mapped(matrix, index).map((x) => Number(x.toFixed(decimals)));
    return numbers.map((x) => x.toFixed(decimals)).join(", ");
  }

  /** Its colours at a lattice, through its window. */
  slice(lattice, mapping = (index) => index) {
    const palette = Uint32Array.from(this.values, (value) => {
      const grey = clamp((value - this.level) / this.window + 0.5, 0, 1);
      return 0xff000000 | (0x010101 * Math.round(255 * grey));
    });
    return this.volume.slice(lattice, mapping, palette);
  }
}
