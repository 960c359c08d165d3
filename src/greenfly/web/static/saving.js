// Saving a photo's review. Each change is queued with the review that it was made on, and the server merges it.

import { get } from "./api.js";
import { keep, loaded, outcome, queue } from "./queue.js";

const LISTS = ["boxes", "proposed", "checked_regions"];
const VALUES = ["region", "checked", "taught"];

const reviewOf = (photo) => Object.fromEntries([...LISTS, ...VALUES].map((part) => [part, photo[part]]));
const pathOf = (id) => `/photos/${encodeURIComponent(id)}/review`;
const waitingFor = (id) => queue.items.filter((item) => item.path === pathOf(id));

// The photo, with those changes to it that still wait.
export async function loadPhoto(id) {
  await loaded;
  const waiting = waitingFor(id).filter((item) => !item.refusal);
  const photo = await get(`/photos/${encodeURIComponent(id)}`);
  for (const { content } of waiting) carryOver(content.earlier, content, [photo]);
  return photo;
}

// Changes the reviews in place as `before` was changed to `after`. Boxes that stay are the same objects.
function carryOver(before, after, reviews) {
  const missing = (list, others) => {
    const known = new Set(others.map(String));
    return list.filter((each) => !known.has(String(each)));
  };
  for (const part of LISTS) {
    const [gone, come] = [missing(before[part], after[part]), missing(after[part], before[part])];
    if (gone.length || come.length) for (const review of reviews) review[part] = [...missing(review[part], [...gone, ...come]), ...come];
  }
  for (const part of VALUES) if (String(before[part]) !== String(after[part])) for (const review of reviews) review[part] = after[part];
}

export class Saving {
  #photo;
  #onChange;
  #history;
  #key = null;
  #keeping = Promise.resolve();
  #unkept = 0;
  #failure = null;
  #kept;

  // `history` gives every review that undo and redo can reach. What was changed elsewhere is merged into them in place.
  constructor(photo, onChange, history) {
    [this.#photo, this.#onChange, this.#history] = [photo, onChange, history];
    this.review = this.#kept = reviewOf(photo);
    this.#key = waitingFor(photo.id).at(-1)?.key;
    const visit = new AbortController();
    addEventListener("hashchange", () => visit.abort(), { signal: visit.signal });
    addEventListener("beforeunload", (event) => this.review !== this.#kept && event.preventDefault(), { signal: visit.signal });
    queue.addEventListener("answer", ({ detail }) => this.#take(detail), { signal: visit.signal });
    // Drawing the page for every photo of a batch would take its buttons from under the finger.
    let shown = this.status;
    queue.addEventListener("change", () => shown !== (shown = this.status) && onChange(), { signal: visit.signal });
  }

  get isSaved() {
    return this.review === this.#kept && !waitingFor(this.#photo.id).length;
  }

  // Only what waiting will not mend.
  get problem() {
    const refusal = this.#failure ?? waitingFor(this.#photo.id).find((item) => item.refusal)?.refusal;
    return refusal ? new Error(refusal) : null;
  }

  get status() {
    return this.problem ? "Not saved" : this.isSaved ? "Saved" : queue.hitch && !this.#unkept ? "Waiting to be sent" : "Saving…";
  }

  keep(review) {
    this.review = review;
    this.#unkept++;
    this.#keeping = this.#keeping.then(() => this.#queue()).then(() => null, (error) => `This browser cannot keep the change (${error.message}).`).then((failure) => {
      this.#failure = failure;
      this.#unkept--;
      this.#onChange();
    });
  }

  // Resolves to whether the server has it all. If not, and there is no `problem`, it is safe in the queue.
  async settled() {
    if (this.#failure) this.keep(this.review);
    await this.#keeping;
    const last = waitingFor(this.#photo.id).at(-1);
    if (last && !last.refusal) await outcome(last).catch(() => {});
    return this.isSaved;
  }

  async #queue() {
    const { review } = this;
    if (review === this.#kept) return;
    const { id, name } = this.#photo;
    const item = await keep("PUT", pathOf(id), { ...reviewOf(review), earlier: reviewOf(this.#kept) }, {
      title: `Corrections to ${name}`,
      photo: id,
      isSuperseded: ({ key }) => key === this.#key,
      join: ({ earlier }) => ({ ...reviewOf(review), earlier }),
    });
    [this.#key, this.#kept] = [item.key, review];
  }

  // An answer for another tab's change is taken too, unless one of this tab's is under way and will bring it.
  #take({ item, answer }) {
    if (item.path !== pathOf(this.#photo.id) || !this.isSaved || answer.revision < this.#photo.revision) return;
    const { labels, aphid_labels } = this.#photo;
    Object.assign(this.#photo, answer, { labels: [...new Set([...labels, ...answer.labels])], aphid_labels: [...new Set([...aphid_labels, ...answer.aphid_labels])] });
    carryOver({ ...this.review }, answer, new Set([this.review, ...this.#history()]));
    this.#onChange();
  }
}
