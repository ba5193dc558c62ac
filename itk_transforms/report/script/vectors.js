// An index is a place in an image: three continuous numbers, x first, with a voxel's centre at
// each whole number. A picture is a volume of one slice.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const plus = (a, b, times = 1) => a.map((value, axis) => value + times * b[axis]);
export const minus = (a, b) => plus(a, b, -1);
export const distance = (a, b) => Math.hypot(...minus(a, b));

/** A matrix of three columns times a vector. A fourth column is a translation. */
export function mapped(matrix, point) {
  const result = new Array(matrix.length);
  for (let n = 0; n < matrix.length; n++) {
    const row = matrix[n];
    result[n] = row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + (row[3] ?? 0);
  }
  return result;
}

/** The nearest index between the outermost voxels of a volume of this size. */
export const within = (size, index) => [
  clamp(index[0], 0, size[0] - 1),
  clamp(index[1], 0, size[1] - 1),
  clamp(index[2], 0, size[2] - 1),
];
