// Drawing on a panel. Lines and letters have a dark edge, so that they show on any image.

const CRISP = 12; // Pixels. Voxels wider than this are shown as squares.
const EDGE = "#000a";
const SHEET = new OffscreenCanvas(1, 1).getContext("2d"); // On which pixels are put, to be scaled.

export class Pen {
  /** It begins by clearing the canvas. */
  constructor(canvas, camera) {
    const [width, height] = camera.screen.map((pixels) => Math.round(pixels * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    this.camera = camera;
    this.context = canvas.getContext("2d", { alpha: false });
    this.context.reset();
    this.context.fillStyle = camera.image.bright ? "#fff" : "#000";
    this.context.fillRect(0, 0, width, height);
    this.context.scale(width / camera.screen[0], height / camera.screen[1]);
  }

  /** Lay colours that were sampled at a lattice over what is there. */
  picture(lattice, colours) {
    const { context, camera } = this;
    const pixels = new ImageData(new Uint8ClampedArray(colours.buffer), lattice.columns);
    Object.assign(SHEET.canvas, { width: pixels.width, height: pixels.height });
    SHEET.putImageData(pixels, 0, 0);
    context.save();
    context.setTransform(context.getTransform().multiply(camera.matrix));
    context.imageSmoothingEnabled = Math.min(...camera.voxel) < CRISP;
    context.drawImage(SHEET.canvas, ...lattice.box);
    context.restore();
  }

  /** Fade what is there towards the background, so that thin lines stand out. */
  dim() {
    this.context.fillStyle = this.camera.image.bright ? "#fff8" : "#0008";
    this.context.fillRect(0, 0, ...this.camera.screen);
  }

  /** A line without an edge, which is quicker for a long path. */
  trace(path, colour, width) {
    Object.assign(this.context, { strokeStyle: colour, lineWidth: width });
    this.context.stroke(path);
  }

  stroke(path, colour, width = 1.5) {
    this.trace(path, EDGE, width + 2);
    this.trace(path, colour, width);
  }

  /** SVG's path data, about a place on the screen. */
  symbol([x, y], shape, colour, width) {
    this.stroke(new Path2D(`M${x} ${y}${shape}`), colour, width);
  }

  circle([x, y], radius, colour, width, dashes = []) {
    const path = new Path2D();
    path.arc(x, y, radius, 0, 2 * Math.PI);
    this.context.setLineDash(dashes);
    this.stroke(path, colour, width);
    this.context.setLineDash([]);
  }

  arrow([x, y], [toX, toY], colour, width) {
    const angle = Math.atan2(toY - y, toX - x);
    const head = Math.min(9, Math.hypot(toX - x, toY - y) / 2);
    const barb = (turn) =>
      `${toX - head * Math.cos(angle + turn)} ${toY - head * Math.sin(angle + turn)}`;
    this.symbol([x, y], `L${toX} ${toY}M${barb(0.45)}L${toX} ${toY}L${barb(-0.45)}`, colour, width);
  }

  text([x, y], text, colour, textAlign = "center") {
    const font = "bold 13px system-ui, sans-serif";
    Object.assign(this.context, { font, textAlign, textBaseline: "middle", lineJoin: "round" });
    Object.assign(this.context, { fillStyle: colour, strokeStyle: "#000", lineWidth: 3 });
    this.context.strokeText(text, x, y);
    this.context.fillText(text, x, y);
  }
}
