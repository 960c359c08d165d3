// A photo and its boxes on a canvas, to zoom, pan, tap and draw on.

const COLOURS = { aphid: "#ff3df2", insect: "#5ee7ff", mummy: "#ffb224", dead: "#ffffff", winged: "#8f9bff" };
const OTHER_COLOURS = ["#9dff5e", "#ff6b57", "#fff45e", "#2bd9a8", "#ffb8d9", "#c98a4b"];
const CROP = 192;
const TAP_SLOP = 7;
const MOST_ZOOM = 16;
const MOST_RIMS = 1200;

export function colourOf(label, labels) {
  const isOther = (each) => !Object.hasOwn(COLOURS, each);
  return isOther(label) ? OTHER_COLOURS.at(labels.filter(isOther).indexOf(label) % OTHER_COLOURS.length) : COLOURS[label];
}

export class Viewer {
  review = { boxes: [], region: null, checked_regions: [] };
  focus = null;
  showsBoxes = true;
  isDrawing = false;
  isStraight = false;
  #levels = [];
  #pointers = new Map();
  #gesture = null;
  #isFitted = true;
  #frame = 0;

  // A point of the photo lies at point x scale + (x, y) on the screen.
  constructor(canvas, photo, { onTap, onOutline }, signal) {
    Object.assign(this, { canvas, photo, onTap, onOutline, scale: 1, x: 0, y: 0 });
    const observer = new ResizeObserver(() => this.#resize());
    observer.observe(canvas);
    signal.addEventListener("abort", () => (observer.disconnect(), this.#levels.forEach((level) => level.close())));
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#release(event);
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : event.ctrlKey ? 0.01 : 0.002)), [event.offsetX, event.offsetY]);
    };
  }

  // Halved copies keep every frame cheap, however large the photo.
  async load(url) {
    const response = await fetch(url);
    if (!response.ok) throw new Error("The picture cannot be loaded.");
    this.#levels = [await createImageBitmap(await response.blob())];
    for (let last; (last = this.#levels.at(-1)).width > 700; ) {
      this.redraw();
      this.#levels.push(await createImageBitmap(last, { resizeWidth: last.width >> 1, resizeHeight: Math.max(last.height >> 1, 1) }));
    }
    this.redraw();
  }

  get #fitScale() {
    return Math.min(this.canvas.clientWidth / this.photo.width, this.canvas.clientHeight / this.photo.height);
  }

  fit() {
    this.scale = this.#fitScale;
    this.pan(0, 0);
    this.#isFitted = true;
  }

  zoom(factor, [x, y] = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]) {
    const change = Math.min(Math.max(this.scale * factor, this.#fitScale), Math.max(MOST_ZOOM, this.#fitScale)) / this.scale;
    this.scale *= change;
    this.#isFitted = false;
    this.pan((this.x - x) * (change - 1), (this.y - y) * (change - 1));
  }

  pan(across, down) {
    const within = (place, room) => (room > 0 ? room / 2 : Math.min(Math.max(place, room), 0));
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

  #resize() {
    const ratio = Math.min(devicePixelRatio, 2);
    this.canvas.width = this.canvas.clientWidth * ratio;
    this.canvas.height = this.canvas.clientHeight * ratio;
    if (this.#isFitted) this.fit();
    else this.zoom(1);
  }

  #inPhoto([x, y]) {
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  }

  #press(event) {
    if (event.button) return;
    this.canvas.setPointerCapture(event.pointerId);
    const start = [event.offsetX, event.offsetY];
    this.#pointers.set(event.pointerId, start);
    this.#gesture = this.#pointers.size === 1 ? { start, isTap: true, outline: this.isDrawing ? [this.#inPhoto(start)] : null } : {};
  }

  #move(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    const now = [event.offsetX, event.offsetY];
    const apart = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
    const gesture = this.#gesture;
    if ((gesture.isTap &&= apart(now, gesture.start) < TAP_SLOP)) return;
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) {
      this.zoom(apart(now, other) / (apart(before, other) || 1), other);
    } else if (gesture.outline) {
      if (this.isStraight) gesture.outline.length = 1;
      else if (apart(now, before) < 4) return;
      gesture.outline.push(this.#inPhoto(now));
      this.redraw();
    } else {
      this.pan(now[0] - before[0], now[1] - before[1]);
    }
    this.#pointers.set(event.pointerId, now);
  }

  #release(event) {
    if (!this.#pointers.delete(event.pointerId)) return;
    const { isTap, start, outline } = this.#gesture;
    this.#gesture = {};
    if (event.type === "pointerup" && isTap) this.onTap(this.#inPhoto(start), (event.pointerType === "touch" ? 9 : 2) / this.scale);
    else if (event.type === "pointerup" && outline?.length > (this.isStraight ? 1 : 2)) this.onOutline(outline);
    this.redraw();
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
    if (!this.showsBoxes) return;

    const trace = (outline) => {
      outline.forEach(([across, down], index) => context[index ? "lineTo" : "moveTo"](across * scale + x, down * scale + y));
      context.closePath();
    };
    const drawOutline = (outline, colour) => {
      context.beginPath();
      trace(outline);
      Object.assign(context, { strokeStyle: colour, lineWidth: 2 * ratio }).stroke();
    };
    this.#drawBoxes(context, view, Math.ceil(1.4 * ratio));
    if (review.region) {
      context.beginPath();
      context.rect(0, 0, canvas.width, canvas.height);
      trace(review.region);
      Object.assign(context, { fillStyle: "#101512b0" }).fill("evenodd");
      drawOutline(review.region, "#fff");
    }
    for (const outline of review.checked_regions) drawOutline(outline, "#6ef0a5");
    if (this.focus) {
      const [x1, y1, x2, y2] = this.focus;
      context.beginPath();
      context.arc(((x1 + x2) / 2) * scale + x, ((y1 + y2) / 2) * scale + y, Math.hypot(x2 - x1, y2 - y1) * 0.7 * scale, 0, 2 * Math.PI);
      Object.assign(context, { strokeStyle: "#ffe14d", lineWidth: 3 * ratio }).stroke();
    }
    if (this.#gesture?.outline) drawOutline(this.#gesture.outline, "#ffe14d");
  }

  // Thin filled rectangles on whole pixels are several times quicker than strokes.
  #drawBoxes(context, [scale, x, y], line) {
    const { width, height } = this.canvas;
    const shown = [];
    for (const [x1, y1, x2, y2, label] of this.review.boxes) {
      const box = [Math.round(x1 * scale + x), Math.round(y1 * scale + y), Math.round(x2 * scale + x), Math.round(y2 * scale + y), label];
      if (box[2] > 0 && box[3] > 0 && box[0] < width && box[1] < height) shown.push(box);
    }
    const frame = ([left, top, right, bottom], thick) => {
      context.fillRect(left - thick, top - thick, right - left + 2 * thick, thick);
      context.fillRect(left - thick, bottom, right - left + 2 * thick, thick);
      context.fillRect(left - thick, top, thick, bottom - top);
      context.fillRect(right, top, thick, bottom - top);
    };
    context.fillStyle = "#000";
    if (shown.length <= MOST_RIMS) for (const box of shown) frame(box, line + 1);
    for (const label of new Set(shown.map((box) => box[4]))) {
      context.fillStyle = colourOf(label, this.photo.labels);
      for (const box of shown) if (box[4] === label) frame(box, line);
    }
  }
}
