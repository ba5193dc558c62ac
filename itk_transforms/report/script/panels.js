// What each panel shows.

import { checkered, faded, overlaid, veiled } from "./blending.js";
import { byId, chosen } from "./elements.js";
import { deformedGrid } from "./grid.js";
import { drawBearings, drawMarks, drawOutlines, drawPrediction } from "./marks.js";
import { Label } from "./outlines.js";
import { Pen } from "./pen.js";
import { mapped } from "./vectors.js";
import { loadMap } from "./volume.js";

// Samples for each pixel of the screen:
const WHILE_DRAGGING = 1 / 2;
const OF_A_MAP = 1 / 4;

/** What `Registration.for_script` in viewer_data.py gives beside the warp, unpacked. */
export async function loadLayers({ maps, labels, before, tones }) {
  const [cells, doubt, anatomy, ...outlined] = await Promise.all([
    ...[maps.cells, maps.doubt, maps.anatomy].map(loadMap),
    ...labels.map(Label.load),
  ]);
  return { cells, doubt, anatomy, labels: outlined, before, tones };
}

/** Two images that are not registered have no `layers`, and only their own two panels. */
export function drawPanels(viewer, layers, marks) {
  const { fixed, moving } = viewer.cameras;
  const density = viewer.isDragging ? WHILE_DRAGGING : devicePixelRatio;
  const [lattice, movingLattice] = [fixed.lattice(density), moving.lattice(density)];
  const own = fixed.image.slice(lattice);
  const pens = {};
  const begin = (name, camera, where, colours) => {
    pens[name] = new Pen(byId(name), camera);
    pens[name].picture(where, colours);
  };
  begin("fixed", fixed, lattice, own);
  begin("moving", moving, movingLattice, moving.image.slice(movingLattice));

  if (layers) {
    const warped = moving.image.slice(lattice, (index) => viewer.warp.forward(index));
    begin("after", fixed, lattice, compared(own, warped, lattice, fixed, layers.tones));
    if (layers.before) {
      const unwarped = moving.image.slice(lattice, (index) => mapped(layers.before, index));
      begin("before", fixed, lattice, compared(own, unwarped, lattice, fixed, layers.tones));
    }
    const coarse = fixed.lattice(OF_A_MAP);
    const veil = layers.anatomy(coarse);
    for (const [name, beneath] of Object.entries({ cells: warped, doubt: own })) {
      begin(name, fixed, lattice, beneath);
      if (name === "cells") pens.cells.dim();
      pens[name].picture(coarse, veiled(layers[name](coarse), veil));
    }
    pens.cells.trace(deformedGrid(fixed, viewer.warp), fixed.image.bright ? "#222" : "#ffe98a", 1);
  }

  if (!byId("marks").checked) return;
  if (layers) {
    drawOutlines(pens.fixed, layers.labels, viewer.selected, false);
    drawOutlines(pens.after, layers.labels, viewer.selected, true);
    drawPrediction(pens.moving, viewer);
  }
  for (const [name, pen] of Object.entries(pens)) {
    drawBearings(pen);
    drawMarks(pen, name, viewer, marks);
  }
}

function compared(fixed, moving, lattice, camera, tones) {
  const mode = chosen("mode");
  if (mode === "fade") return faded(fixed, moving, byId("fade").value / 100);
  if (mode === "colour") return overlaid(fixed, moving, tones, camera.image.bright);
  const pixels = camera.voxel.map((each, n) => each * lattice.box[2 + n]);
  return checkered(fixed, moving, lattice, pixels);
}
