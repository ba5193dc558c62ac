// The outlines of a label or a structure in a slice: the fixed one's, and the warped one's.

import { mapped } from "./vectors.js";
import { inflate, spans } from "./volume.js";

export class Label {
  #slice; // The slice that `#paths` are of.
  #paths;

  /** `described` is a raster of `Agreement.masks`, as `_label` in viewer_data.py makes it. */
  static async load(described) {
    return Object.assign(new Label(), described, { bits: await inflate(described.packed) });
  }

  /** The two paths, in the coordinates of the camera's `matrix`. */
  outlines(camera) {
    const slice = `${camera.across} ${camera.slice}`;
    if (slice !== this.#slice) {
      this.#slice = slice;
      this.#paths = [0, this.bits.length / 2].map((start) => this.#outline(camera, start));
    }
    return this.#paths;
  }

  #outline(camera, start) {
    const [path, slice, [low, high]] = [new Path2D(), camera.slice, this.corners];
    if (slice < low[camera.across] || slice > high[camera.across]) return path;
    const [left, top] = camera.axes.map((axis) => low[axis] - 1);
    const [width, height] = camera.axes.map((axis) => high[axis] - low[axis] + 3);
    const [origin, right, down] = [
      [left, top],
      [left + 1, top],
      [left, top + 1],
    ].map((place) => mapped(this.matrix, camera.inSlice(...place)));
    const along = (axis, x, y) =>
      origin[axis] + x * (right[axis] - origin[axis]) + y * (down[axis] - origin[axis]);
    const mask = new Uint8Array(width * height);
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++) {
        mask[y * width + x] = this.#bit(start, along(0, x, y), along(1, x, y), along(2, x, y));
      }
    }
    for (const [y, from, to] of borders(mask, [height, width], [width, 1])) {
      path.moveTo(left + from, top + y);
      path.lineTo(left + to, top + y);
    }
    for (const [x, from, to] of borders(mask, [width, height], [1, width])) {
      path.moveTo(left + x, top + from);
      path.lineTo(left + x, top + to);
    }
    return path;
  }

  #bit(start, x, y, z) {
    const { size } = this;
    if (!(spans(size[0], x) && spans(size[1], y) && spans(size[2], z))) return 0;
    const n = (Math.round(z) * size[1] + Math.round(y)) * size[0] + Math.round(x);
    return (this.bits[start + (n >> 3)] >> (7 - (n & 7))) & 1;
  }
}

/** Each stretch along which two neighbouring lines of a mask differ: between which, from, and to. */
function borders(mask, [lines, length], [apart, step]) {
  const found = [];
  for (let line = 1; line < lines; line++) {
    let from = null;
    for (let n = 0; n < length; n++) {
      const at = line * apart + n * step;
      if (mask[at] !== mask[at - apart]) from ??= n;
      else if (from !== null) {
        found.push([line - 0.5, from - 0.5, n - 0.5]);
        from = null;
      }
    }
  }
  return found;
}
