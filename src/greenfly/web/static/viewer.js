// A photo and its boxes on a canvas, to zoom and pan.

import { apart, between, centreOf, clipped, cornersOf } from "./shapes.js";

const COLOURS = { aphid: "#ff3df2", insect: "#5ee7ff", mummy: "#ffb224", dead: "#ffffff", winged: "#8f9bff" };
const OTHER_COLOURS = ["#9dff5e", "#ff6b57", "#fff45e", "#2bd9a8", "#ffb8d9", "#c98a4b"];
const CROP = 192;
const MOST_ZOOM = 16;
const MOST_RIMS = 1200;
const ZOOM_STEP = 2.5;
const LAST_STEP_FROM = 4;
const HANDLE_GAP = 7;
const YELLOW = "#ffe14d";

export function colourOf(label, labels) {
  const isOther = (each) => !Object.hasOwn(COLOURS, each);
  return isOther(label) ? OTHER_COLOURS.at(labels.filter(isOther).indexOf(label) % OTHER_COLOURS.length) : COLOURS[label];
}

export class Viewer {
  review = { boxes: [], region: null, checked_regions: [] };
  marksAs = "boxes"; // or "dots", or "nothing"
  focus = null; // a find that is asked about
  selected = null;
  sketch = null; // the `box` or `outline` that is being dragged
  tapped = null; // a tap that may yet prove double
  cross = null; // the keyboard's pointer
  #levels = [];
  #isFitted = true;
  #frame = 0;
  #size = [0, 0];

  // A point of the photo lies at point x scale + (x, y) on the screen.
  constructor(canvas, photo, signal) {
    Object.assign(this, { canvas, photo, scale: 1, x: 0, y: 0 });
    const observer = new ResizeObserver(() => this.#resize());
    observer.observe(canvas);
    signal.addEventListener("abort", () => (observer.disconnect(), this.#levels.forEach((level) => level.close())));
  }

  // Halved copies keep every frame cheap, however large the photo.
  async load(picture) {
    this.#levels = [await createImageBitmap(await picture)];
    for (let last; (last = this.#levels.at(-1)).width > 700; ) {
      this.redraw();
      this.#levels.push(await createImageBitmap(last, { resizeWidth: last.width >> 1, resizeHeight: Math.max(last.height >> 1, 1) }));
    }
    this.redraw();
  }

  get #fitScale() {
    return Math.min(this.canvas.clientWidth / this.photo.width, this.canvas.clientHeight / this.photo.height);
  }

  get middle() {
    return this.inPhoto([this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]);
  }

  // They stand off the selected box, so that a small one can still be taken by its middle.
  get handles() {
    const gap = HANDLE_GAP / this.scale;
    return cornersOf(this.selected.slice(0, 4).map((edge, index) => edge + (index < 2 ? -gap : gap)));
  }

  inPhoto([x, y]) {
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  }

  onScreen([x, y]) {
    return [x * this.scale + this.x, y * this.scale + this.y];
  }

  holds([x, y]) {
    return x >= 0 && y >= 0 && x <= this.photo.width && y <= this.photo.height;
  }

  fit() {
    this.scale = this.#fitScale;
    this.pan(0, 0);
    this.#isFitted = true;
  }

  zoom(factor, [x, y] = this.onScreen(this.cross ?? this.middle)) {
    const change = between(this.scale * factor, this.#fitScale, Math.max(MOST_ZOOM, this.#fitScale)) / this.scale;
    this.scale *= change;
    this.#isFitted = false;
    this.pan((this.x - x) * (change - 1), (this.y - y) * (change - 1));
  }

  // Closer, and from the closest back to the whole photo.
  zoomStep(place) {
    if (this.scale > Math.max(LAST_STEP_FROM, this.#fitScale)) this.fit();
    else this.zoom(ZOOM_STEP, place);
  }

  // One finger rests while the other moves, and the photo follows the point between them.
  pinch(resting, before, now) {
    this.zoom(apart(now, resting) / (apart(before, resting) || 1), centreOf([...resting, ...before]));
    this.pan((now[0] - before[0]) / 2, (now[1] - before[1]) / 2);
  }

  // The view follows the cross.
  pointAt(point) {
    const [x, y] = this.onScreen((this.cross = clipped(point, this.photo)));
    const back = (place, room) => between(place, room / 5, room - room / 5) - place;
    this.pan(back(x, this.canvas.clientWidth), back(y, this.canvas.clientHeight));
  }

  pan(across, down) {
    const within = (place, room) => (room > 0 ? room / 2 : between(place, room, 0));
    this.x = within(this.x + across, this.canvas.clientWidth - this.photo.width * this.scale);
    this.y = within(this.y + down, this.canvas.clientHeight - this.photo.height * this.scale);
    this.redraw();
  }

  // In the middle, and large enough to judge.
  show(box) {
    const [x1, y1, x2, y2] = (this.focus = box);
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.zoom(Math.min(width, height) / 6 / Math.max(x2 - x1, y2 - y1) / this.scale);
    this.pan(width / 2 - ((x1 + x2) / 2) * this.scale - this.x, height / 2 - ((y1 + y2) / 2) * this.scale - this.y);
  }

  // A box and its surroundings, on a canvas of their own.
  crop([x1, y1, x2, y2, label]) {
    const canvas = Object.assign(document.createElement("canvas"), { width: CROP, height: CROP });
    const context = canvas.getContext("2d");
    const scale = CROP / 2.2 / Math.max(x2 - x1, y2 - y1);
    context.setTransform(scale, 0, 0, scale, (CROP - (x1 + x2) * scale) / 2, (CROP - (y1 + y2) * scale) / 2);
    if (this.#levels[0]?.width) context.drawImage(this.#levels[0], 0, 0, this.photo.width, this.photo.height);
    const gap = 6 / scale;
    Object.assign(context, { strokeStyle: colourOf(label, this.photo.labels), lineWidth: 4 / scale }).strokeRect(x1 - gap, y1 - gap, x2 - x1 + 2 * gap, y2 - y1 + 2 * gap);
    return canvas;
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => ((this.#frame = 0), this.#draw()));
  }

  // What was in the middle stays there when a phone is turned.
  #resize() {
    const [width, height] = this.#size;
    this.#size = [this.canvas.clientWidth, this.canvas.clientHeight];
    this.x += (this.#size[0] - width) / 2;
    this.y += (this.#size[1] - height) / 2;
    const ratio = Math.min(devicePixelRatio, 2);
    this.canvas.width = this.canvas.clientWidth * ratio;
    this.canvas.height = this.canvas.clientHeight * ratio;
    if (this.#isFitted) this.fit();
    else this.zoom(1);
  }

  #draw() {
    const { canvas, photo, review } = this;
    if (!canvas.clientWidth) return;
    const context = canvas.getContext("2d", { alpha: false });
    const ratio = canvas.width / canvas.clientWidth;
    const view = [this.scale * ratio, this.x * ratio, this.y * ratio];
    const [scale, x, y] = view;
    context.fillStyle = "#101512";
    context.fillRect(0, 0, canvas.width, canvas.height);
    const level = this.#levels.findLast((each) => each.width >= photo.width * scale) ?? this.#levels[0];
    if (level?.width) context.drawImage(level, x, y, photo.width * scale, photo.height * scale);
    if (level?.width) canvas.dataset.shown = "true";
    if (this.marksAs === "nothing") return;

    const trace = (outline) => {
      outline.forEach(([across, down], index) => context[index ? "lineTo" : "moveTo"](across * scale + x, down * scale + y));
      context.closePath();
    };
    const drawOutline = (outline, colour) => {
      context.beginPath();
      trace(outline);
      Object.assign(context, { strokeStyle: colour, lineWidth: 2 * ratio }).stroke();
    };
    const drawRing = ([across, down], radius) => {
      context.beginPath();
      context.arc(across * scale + x, down * scale + y, radius * ratio, 0, 2 * Math.PI);
      Object.assign(context, { strokeStyle: "#000", lineWidth: 5 * ratio }).stroke();
      Object.assign(context, { strokeStyle: YELLOW, lineWidth: 3 * ratio }).stroke();
    };
    this.#drawMarks(context, view, ratio);
    if (review.region) {
      context.beginPath();
      context.rect(0, 0, canvas.width, canvas.height);
      trace(review.region);
      Object.assign(context, { fillStyle: "#101512b0" }).fill("evenodd");
      drawOutline(review.region, "#fff");
    }
    for (const outline of review.checked_regions) drawOutline(outline, "#6ef0a5");
    const { focus, sketch, selected, tapped, cross } = this;
    if (focus) drawRing(centreOf(focus), apart(focus, focus.slice(2)) * 0.7 * this.scale);
    if (sketch || selected) drawOutline(sketch?.outline ?? cornersOf(sketch?.box ?? selected), YELLOW);
    if (selected && !sketch) for (const handle of this.handles) drawRing(handle, 5);
    if (tapped) drawRing(tapped, 12);
    if (cross) {
      const arm = 12 / this.scale;
      drawOutline([[cross[0] - arm, cross[1]], [cross[0] + arm, cross[1]], cross, [cross[0], cross[1] - arm], [cross[0], cross[1] + arm], cross], YELLOW);
    }
  }

  // Filled rectangles on whole pixels are several times quicker than strokes and circles.
  #drawMarks(context, [scale, x, y], ratio) {
    const { width, height } = this.canvas;
    const shown = [];
    for (const [x1, y1, x2, y2, label] of this.review.boxes) {
      const box = [Math.round(x1 * scale + x), Math.round(y1 * scale + y), Math.round(x2 * scale + x), Math.round(y2 * scale + y), label];
      if (box[2] > 0 && box[3] > 0 && box[0] < width && box[1] < height) shown.push(box);
    }
    const areFew = shown.length <= MOST_RIMS;
    const line = Math.ceil(1.4 * ratio);
    const frame = ([left, top, right, bottom], rim) => {
      const thick = line + rim;
      context.fillRect(left - thick, top - thick, right - left + 2 * thick, thick);
      context.fillRect(left - thick, bottom, right - left + 2 * thick, thick);
      context.fillRect(left - thick, top, thick, bottom - top);
      context.fillRect(right, top, thick, bottom - top);
    };
    // A dot stays small beside its insect.
    const dot = ([left, top, right, bottom], rim) => {
      const radius = Math.round(between((right - left + bottom - top) / 16, 1.4 * ratio, 4 * ratio) + rim * ratio);
      const [across, down] = [(left + right) >> 1, (top + bottom) >> 1];
      if (!areFew) return context.fillRect(across - radius, down - radius, 2 * radius, 2 * radius);
      context.beginPath();
      context.arc(across, down, radius, 0, 2 * Math.PI);
      context.fill();
    };
    const mark = this.marksAs === "dots" ? dot : frame;
    context.fillStyle = "#000";
    if (areFew) for (const box of shown) mark(box, 1);
    for (const label of new Set(shown.map((box) => box[4]))) {
      context.fillStyle = colourOf(label, this.photo.labels);
      for (const box of shown) if (box[4] === label) mark(box, 0);
    }
  }
}
