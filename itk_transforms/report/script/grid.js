// A square grid on the moving image, as the warp leaves it in the fixed one.

import { mapped } from "./vectors.js";

const CELL = 26; // Pixels, roughly.
const SAMPLED_EVERY = 8; // Pixels.
const MOST_LINES = 4; // In one triangle of samples. More could not be told apart.

/** Its lines are contours of the moving coordinates, found by marching triangles. */
export function deformedGrid(camera, warp) {
  const cell = 2 ** Math.round(Math.log2(CELL / camera.scale));
  const lattice = camera.lattice(1 / SAMPLED_EVERY);
  const rows = Array.from({ length: lattice.rows }, (_, row) =>
    Array.from({ length: lattice.columns }, (_, column) => {
      const index = lattice.index(column, row);
      const lengths = mapped(warp.facing, warp.forward(index));
      const [x, y] = camera.axes.map((axis) => index[axis]);
      return { x, y, cells: camera.axes.map((axis) => lengths[axis] / cell) };
    }),
  );
  const path = new Path2D();
  for (let row = 1; row < lattice.rows; row++) {
    const [upper, lower] = [rows[row - 1], rows[row]];
    for (let column = 1; column < lattice.columns; column++) {
      for (const family of [0, 1]) {
        addContours(path, [upper[column - 1], upper[column], lower[column]], family);
        addContours(path, [upper[column - 1], lower[column - 1], lower[column]], family);
      }
    }
  }
  const shown = new Path2D();
  shown.addPath(path, camera.matrix);
  return shown;
}

function addContours(path, corners, family) {
  const [a, b, c] = corners.map((corner) => corner.cells[family]);
  const first = Math.ceil(Math.min(a, b, c));
  const end = Math.min(Math.max(a, b, c), first + MOST_LINES);
  for (let level = first; level < end; level++) {
    const ends = corners.flatMap((from, n) => {
      const to = corners[(n + 1) % 3];
      const [start, stop] = [from.cells[family] - level, to.cells[family] - level];
      if (start > 0 === stop > 0) return [];
      const share = start / (start - stop);
      return [[from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)]];
    });
    path.moveTo(...ends[0]);
    path.lineTo(...ends[1]);
  }
}
