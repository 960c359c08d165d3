// A photo's review: the changes to it, and undoing them.

import { Saving } from "./saving.js";

const MOST_CORNERS = 2000;

export function isInside([x, y], outline) {
  let inside = false;
  outline.forEach(([x1, y1], index) => {
    const [x2, y2] = outline.at(index - 1);
    if (y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1)) inside = !inside;
  });
  return inside;
}

const centreOf = ([x1, y1, x2, y2]) => [(x1 + x2) / 2, (y1 + y2) / 2];
const isSame = (box) => (other) => box.every((value, index) => value === other[index]);
const without = (boxes, box) => boxes.filter((other) => !isSame(box)(other));

// The server takes a box that is not `proposed` for the user's own, and one that is only `proposed` for removed.
export class Edits {
  #past = [];
  #future = [];
  #saving;
  #confirmed = new WeakSet();

  constructor(photo, onChange) {
    Object.assign(this, { photo, onChange });
    this.#saving = new Saving(photo, () => this.onChange(), () => [...this.#past, ...this.#future]);
  }

  get review() {
    return this.#saving.review;
  }

  get isSaved() {
    return this.#saving.isSaved;
  }

  get problem() {
    return this.#saving.problem;
  }

  get status() {
    return this.#saving.status;
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  // Whether that review was come by, and not undone.
  restsOn(review) {
    return this.review === review || this.#past.includes(review);
  }

  learnLabels(labels, aphidLabels) {
    this.photo.labels = [...new Set([...this.photo.labels, ...labels])];
    this.photo.aphid_labels = [...new Set([...this.photo.aphid_labels, ...aphidLabels])];
  }

  counts() {
    const { boxes, region } = this.review;
    const counts = new Map();
    for (const box of boxes) if (!region || isInside(centreOf(box), region)) counts.set(box[4], (counts.get(box[4]) ?? 0) + 1);
    return counts;
  }

  // The box whose middle is nearest, of those within `reach` of the point.
  boxAt([x, y], reach) {
    const near = this.review.boxes.filter(([x1, y1, x2, y2]) => x > x1 - reach && x < x2 + reach && y > y1 - reach && y < y2 + reach);
    return this.#nearest(near, [x, y])[0];
  }

  // A new box is as large as its neighbours.
  add(point, label, usualSide) {
    const sides = this.#nearest(this.review.boxes, point).slice(0, 7).map(([x1, y1, x2, y2]) => (x2 - x1 + y2 - y1) / 2).sort((a, b) => a - b);
    const reach = Math.max((sides[sides.length >> 1] ?? usualSide) / 2, 1);
    const corners = [-reach, reach].flatMap((step) => this.#clipped([point[0] + step, point[1] + step]));
    this.change({ boxes: [...this.review.boxes, [...corners, label]] });
  }

  remove(box) {
    if (this.#confirmed.has(box)) return this.reject(box);
    this.change({ boxes: this.review.boxes.filter((other) => other !== box) });
  }

  relabel(box, label) {
    this.change({ boxes: this.review.boxes.map((other) => (other === box ? [...box.slice(0, 4), label] : other)) });
  }

  // Whether the user has yet to rule on a find, which may have fallen short of being counted.
  isOpen(box) {
    return this.review.boxes.some(isSame(box)) === this.review.proposed.some(isSame(box));
  }

  confirm(box) {
    this.#confirmed.add(box);
    this.change({ boxes: [...without(this.review.boxes, box), box], proposed: without(this.review.proposed, box) });
  }

  reject(box) {
    this.change({ boxes: without(this.review.boxes, box), proposed: [...without(this.review.proposed, box), box] });
  }

  outline(points) {
    const step = Math.ceil(points.length / MOST_CORNERS);
    return points.filter((_, index) => index % step === 0).map((point) => this.#clipped(point));
  }

  change(changes) {
    this.#past.push(this.review);
    this.#future = [];
    return this.#become({ ...this.review, ...changes });
  }

  undo() {
    if (this.canUndo) this.#future.push(this.review), this.#become(this.#past.pop());
  }

  redo() {
    if (this.#future.length) this.#past.push(this.review), this.#become(this.#future.pop());
  }

  // Resolves to whether the server has every change. Those that it lacks are in the queue, so the page may be left.
  save() {
    return this.#saving.settled();
  }

  #become(review) {
    this.#saving.keep(review);
    this.onChange();
  }

  #nearest(boxes, [x, y]) {
    const distance = (box) => Math.hypot(centreOf(box)[0] - x, centreOf(box)[1] - y);
    return boxes.map((box) => [distance(box), box]).sort((a, b) => a[0] - b[0]).map((pair) => pair[1]);
  }

  #clipped([x, y]) {
    const within = (value, most) => Math.min(Math.max(Math.round(value * 100) / 100, 0), most);
    return [within(x, this.photo.width), within(y, this.photo.height)];
  }
}
