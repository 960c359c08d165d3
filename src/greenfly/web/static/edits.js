// A photo's review: the changes to it, and undoing them.

import { Saving } from "./saving.js";
import { centreOf, isInside, isNear, nearestFirst, tappedBox } from "./shapes.js";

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

  get canRedo() {
    return this.#future.length > 0;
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
  boxAt(point, reach) {
    return nearestFirst(this.review.boxes.filter((box) => isNear(point, box, reach)), point)[0];
  }

  // A new box is as large as its neighbours.
  addAt(point, label, usualSide) {
    const sides = nearestFirst(this.review.boxes, point).slice(0, 7).map(([x1, y1, x2, y2]) => (x2 - x1 + y2 - y1) / 2).sort((a, b) => a - b);
    this.add([...tappedBox(point, sides[sides.length >> 1] ?? usualSide, this.photo), label]);
  }

  // The very same box again would be one insect counted twice.
  add(box) {
    if (!this.review.boxes.some(isSame(box))) this.change({ boxes: [...this.review.boxes, box] });
  }

  remove(box) {
    if (this.#confirmed.has(box)) return this.reject(box);
    this.change({ boxes: without(this.review.boxes, box) });
  }

  replace(old, box) {
    if (!isSame(old)(box)) this.change({ boxes: this.review.boxes.map((other) => (isSame(old)(other) ? box : other)) });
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

  change(changes) {
    this.#past.push(this.review);
    this.#future = [];
    return this.#become({ ...this.review, ...changes });
  }

  undo() {
    if (this.canUndo) this.#future.push(this.review), this.#become(this.#past.pop());
  }

  redo() {
    if (this.canRedo) this.#past.push(this.review), this.#become(this.#future.pop());
  }

  // Resolves to whether the server has every change. Those that it lacks are in the queue, so the page may be left.
  save() {
    return this.#saving.settled();
  }

  #become(review) {
    this.#saving.keep(review);
    this.onChange();
  }
}
