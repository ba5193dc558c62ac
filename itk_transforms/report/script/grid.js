// A square grid on the moving image, as the warp leaves it in the fixed one.

import { mapped } from "./vectors.js";

const CELL = 30; // Pixels, roughly.
const SAMPLED_EVERY = 10; // Pixels.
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
      for (let family = 0; family < 2; family++) {
        addContours(path, family, upper[column - 1], upper[column], lower[column]);
        addContours(path, family, upper[column - 1], lower[column - 1], lower[column]);
      }
    }
  }
  const shown = new Path2D();
  shown.addPath(path, camera.matrix);
  return shown;
}

function addContours(path, family, a, b, c) {
  const first = Math.ceil(Math.min(a.cells[family], b.cells[family], c.cells[family]));
  const end = Math.max(a.cells[family], b.cells[family], c.cells[family]);
  for (let level = first; level < end && level < first + MOST_LINES; level++) {
    const onFirst = crossing(family, level, a, b);
    const onLast = crossing(family, level, c, a);
    const from = onFirst ?? crossing(family, level, b, c);
    const to = onLast ?? crossing(family, level, b, c);
    path.moveTo(from.x, from.y);
    path.lineTo(to.x, to.y);
  }
}

/** Where a contour crosses the edge between two samples, if it does. */
function crossing(family, level, from, to) {
  const start = from.cells[family] - level;
  const stop = to.cells[family] - level;
  const [startsAbove, stopsAbove] = [start > 0, stop > 0];
  if (startsAbove === stopsAbove) return null;
  const share = start / (start - stop);
  return { x: from.x + share * (to.x - from.x), y: from.y + share * (to.y - from.y) };
}
