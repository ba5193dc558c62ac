// Two slices of one lattice as one picture. A colour is four RGBA bytes in one number.

const SQUARES = 8; // Of the checkerboard, across.
const OPAQUE = 0xff000000;

const greyOf = (colour) =>
  (((colour & 255) + ((colour >> 8) & 255) + ((colour >> 16) & 255)) / 3) | 0;

/** Magenta for the fixed image and green for the moving one, as overlay.py has them. */
export function overlaid(fixed, moving, tones, isBright) {
  const [first, second] = isBright ? [0x000100, 0x010001] : [0x010001, 0x000100];
  const background = isBright ? 255 : 0;
  const colours = new Uint32Array(fixed.length);
  for (let n = 0; n < colours.length; n++) {
    const other = moving[n] ? tones.moving[greyOf(moving[n])] : background;
    colours[n] = OPAQUE | (first * tones.fixed[greyOf(fixed[n])]) | (second * other);
  }
  return colours;
}

export function checkered(fixed, moving, { columns, rows }, [width, height]) {
  const side = Math.max(width, height) / SQUARES;
  const [right, down] = [width / columns / side, height / rows / side];
  const colours = new Uint32Array(fixed.length);
  for (let n = 0; n < colours.length; n++) {
    const column = Math.floor((n % columns) * right);
    const row = Math.floor(Math.floor(n / columns) * down);
    const isOdd = (column + row) % 2 === 1;
    colours[n] = isOdd ? moving[n] : fixed[n];
  }
  return colours;
}

/** `share` runs from 0, for the first alone, to 1. */
export function faded(first, second, share) {
  const [from, to] = [new Uint8Array(first.buffer), new Uint8Array(second.buffer)];
  const bytes = new Uint8ClampedArray(from.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = from[n] + (to[n] - from[n]) * share;
  return new Uint32Array(bytes.buffer);
}

/** The colours of a map, as opaque as the `veil` lets them be. */
export function veiled(colours, veil) {
  const result = new Uint32Array(colours.length);
  for (let n = 0; n < result.length; n++) {
    const opacity = ((colours[n] >>> 24) * (veil[n] >>> 24)) >> 8;
    result[n] = (colours[n] & ~OPAQUE) | (opacity << 24);
  }
  return result;
}
