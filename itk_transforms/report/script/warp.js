// The transform, from the fixed image's indices to the moving one's, as warp.py describes it.

import { distance, mapped, minus, plus, within } from "./vectors.js";
import { bilinear, inflate } from "./volume.js";

const SOLVED = 0.01; // Voxels.
const MOST_STEPS = 200;

export class Warp {
  static async load(described) {
    const values = new Int16Array((await inflate(described.residuals.packed)).buffer);
    // Each vector is stored as its difference from the one before.
    for (let n = 3; n < values.length; n++) values[n] += values[n - 3];
    return Object.assign(new Warp(), described, { values });
  }

  forward(index) {
    const { size, matrix } = this.residuals;
    const [x, y, z] = within(size, mapped(matrix, index));
    const [u, v, w] = [x - (x | 0), y - (y | 0), z - (z | 0)];
    const right = u ? 3 : 0;
    const down = v ? 3 * size[0] : 0;
    const behind = w ? 3 * size[0] * size[1] : 0;
    const corner = 3 * (((z | 0) * size[1] + (y | 0)) * size[0] + (x | 0));
    const place = mapped(this.matrix, index);
    for (let axis = 0; axis < 3; axis++) {
      const near = bilinear(this.values, corner + axis, right, down, u, v);
      const far = bilinear(this.values, corner + axis + behind, right, down, u, v);
      place[axis] += this.step * (near + (far - near) * w);
    }
    return place;
  }

  /** The fixed index that comes nearest to a moving one: the chord method, with a line search. */
  inverse(target, start) {
    let [index, rate] = [start, 1];
    let there = this.forward(index);
    for (let n = 0; n < MOST_STEPS && distance(there, target) > SOLVED; n++) {
      const tried = plus(index, mapped(this.back, minus(target, there)), rate);
      const reached = this.forward(tried);
      const isNearer = distance(reached, target) < distance(there, target);
      if (isNearer) [index, there] = [tried, reached];
      rate *= isNearer ? 1.25 : 0.5;
    }
    return index;
  }
}
