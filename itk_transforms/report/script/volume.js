// Voxels as bytes, and their values in a slice.

import { clamp, distance, mapped, within } from "./vectors.js";

const RUN = 4; // Samples. Between so many, the mapping is interpolated linearly.
const SPARE_MOMENT = 100; // Milliseconds.

/** The bytes that `paint.deflated` packed. */
export async function inflate(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = letters.charCodeAt(n);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export class Volume {
  #halved;
  #undecoded = new Map(); // Sheets, by their number.
  #slicesOfSheet = 1;

  /** `levels` are ordered z, y, x, channel. */
  constructor(size, channels, levels) {
    Object.assign(this, { size, channels, levels });
  }

  /**
   * From pictures that each hold some slices, one below the other. Each is decoded when it is first
   * needed, or else in a spare moment, so that the first slice need not wait for all of them.
   */
  static async ofSheets(size, channels, sheets) {
    await Promise.all(sheets.map(untilLoaded));
    const levels = new Uint8Array(size[0] * size[1] * size[2] * channels);
    const volume = new Volume(size, channels, levels);
    volume.#undecoded = new Map(sheets.entries());
    volume.#slicesOfSheet = sheets[0].naturalHeight / size[1];
    return volume;
  }

  async decodeAll(isBusy) {
    for (const number of this.#undecoded.keys()) {
      do await new Promise((resolve) => setTimeout(resolve, SPARE_MOMENT));
      while (isBusy());
      this.#decode(number);
    }
  }

  /** Decode the slices between two heights, in either order. */
  #require(from, to) {
    const [first, last] = [Math.floor(Math.min(from, to)), Math.ceil(Math.max(from, to))].map((z) =>
      Math.floor(clamp(z, 0, this.size[2] - 1) / this.#slicesOfSheet),
    );
    for (let number = first; number <= last; number++) this.#decode(number);
  }

  #decode(number) {
    const sheet = this.#undecoded.get(number);
    if (!this.#undecoded.delete(number)) return;
    const { naturalWidth: width, naturalHeight: height } = sheet;
    const context = new OffscreenCanvas(width, height).getContext("2d", {
      willReadFrequently: true,
    });
    context.drawImage(sheet, 0, 0);
    const rgba = context.getImageData(0, 0, width, height).data;
    const { levels, channels, size } = this;
    const start = number * this.#slicesOfSheet * size[0] * size[1] * channels;
    for (let channel = 0; channel < channels; channel++) {
      for (
        let from = channel, to = start + channel;
        from < rgba.length;
        from += 4, to += channels
      ) {
        levels[to] = rgba[from];
      }
    }
  }

  /**
   * The colours at a camera's `lattice`, whose indices `mapping` takes to this volume's.
   * `palette` has the RGBA bytes of each level as one number. What lies outside is transparent.
   */
  slice(lattice, mapping, palette) {
    const { columns, rows } = lattice;
    const at = (column, row) => mapping(lattice.index(column, row));
    const footprint = distance(at(columns / 2, rows / 2), at(columns / 2 + 1, rows / 2));
    if (footprint >= 2 && this.size[2] === 1 && Math.min(this.size[0], this.size[1]) > 1) {
      const toHalved = (index) => {
        const [x, y, z] = mapping(index);
        return [x / 2 - 0.25, y / 2 - 0.25, z];
      };
      this.#require(0, 0);
      this.#halved ??= halved(this);
      return this.#halved.slice(lattice, toHalved, palette);
    }
    const colours = new Uint32Array(columns * rows);
    for (let row = 0; row < rows; row++) {
      let from = at(0, row);
      for (let column = 0; column < columns; column += RUN) {
        const to = at(column + RUN, row);
        if (this.#undecoded.size) this.#require(from[2], to[2]);
        const first = row * columns + column;
        this.#run(from, to, palette, colours, first, Math.min(RUN, columns - column));
        from = to;
      }
    }
    return colours;
  }

  /** Interpolate linearly at the first `count` of `RUN` steps along a line. */
  #run(from, to, palette, colours, first, count) {
    const { levels, channels, size } = this;
    const [width, height, depth] = [size[0], size[1], size[2]];
    for (let n = 0; n < count; n++) {
      const x = from[0] + ((to[0] - from[0]) * n) / RUN;
      const y = from[1] + ((to[1] - from[1]) * n) / RUN;
      const z = from[2] + ((to[2] - from[2]) * n) / RUN;
      if (!(spans(width, x) && spans(height, y) && spans(depth, z))) continue;
      const i = x | 0;
      const j = y | 0;
      const k = z | 0;
      const right = x > i && i < width - 1 ? channels : 0;
      const down = y > j && j < height - 1 ? channels * width : 0;
      const behind = z > k && k < depth - 1 ? channels * width * height : 0;
      const corner = ((k * height + j) * width + i) * channels;
      let colour = 0;
      for (let channel = 0; channel < channels; channel++) {
        let level = bilinear(levels, corner + channel, right, down, x - i, y - j);
        if (behind) {
          const next = bilinear(levels, corner + channel + behind, right, down, x - i, y - j);
          level += (next - level) * (z - k);
        }
        // A grey image takes all four bytes of its colour, and a channel its own and the alpha.
        const bytes = channels === 1 ? 0xffffffff : 0xff000000 | (0xff << (8 * channel));
        colour |= palette[(level + 0.5) | 0] & bytes;
      }
      colours[first + n] = colour;
    }
  }
}

/** A map on a grid of its own, as `warp.raster` describes it, with its colours. */
export async function loadMap({ size, matrix, packed, palette }) {
  const volume = new Volume(size, 1, await inflate(packed));
  const colours = new Uint32Array(Uint8Array.from(palette).buffer);
  const mapping = (index) => within(size, mapped(matrix, index));
  return (lattice) => volume.slice(lattice, mapping, colours);
}

/** Whether an axis of so many voxels reaches to a coordinate. */
export const spans = (count, x) => x >= -0.5 && x <= count - 0.5;

export function bilinear(values, corner, right, down, u, v) {
  const upper = values[corner] + (values[corner + right] - values[corner]) * u;
  const lower = values[corner + down] + (values[corner + down + right] - values[corner + down]) * u;
  return upper + (lower - upper) * v;
}

function untilLoaded(picture) {
  if (picture.complete) return Promise.resolve();
  return new Promise((onload, onerror) => Object.assign(picture, { onload, onerror }));
}

/** A picture with each square of four pixels averaged, so that a far view does not alias. */
function halved({ size, channels, levels }) {
  const [width, height] = [Math.ceil(size[0] / 2), Math.ceil(size[1] / 2)];
  const means = new Uint8Array(width * height * channels);
  for (let y = 0, to = 0; y < height; y++) {
    const down = 2 * y + 1 < size[1] ? channels * size[0] : 0;
    for (let x = 0; x < width; x++) {
      const right = 2 * x + 1 < size[0] ? channels : 0;
      const corner = 2 * (y * size[0] + x) * channels;
      for (let channel = 0; channel < channels; channel++) {
        means[to++] = bilinear(levels, corner + channel, right, down, 0.5, 0.5) + 0.5;
      }
    }
  }
  return new Volume([width, height, 1], channels, means);
}
