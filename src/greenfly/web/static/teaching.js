// Finding more like a photo's marks, ruling on the least sure finds, and keeping the lesson for the place.

import { get, request } from "./api.js";
import { address, button, dialog, field, fill, form, h, icon, toast } from "./dom.js";
import { many } from "./format.js";
import { colourOf } from "./viewer.js";

const LINGERS_MS = 2000;

export class Teaching {
  #find = Object.assign(button("", () => this.findMore()), { title: "Key F" });
  #keeper = button("", () => this.#keep());
  actions = h(".actions", this.#find, this.#keeper);
  questions = h(".questions");
  #isBusy = false;
  #isPrepared = false;
  #result = null;
  #keptAt = null;
  #drawn = [];

  constructor(edits, viewer, onChange) {
    Object.assign(this, { edits, viewer, onChange, path: `/photos/${edits.photo.id}` });
    setTimeout(() => this.#prepare(), LINGERS_MS);
  }

  /** The slow part is done while the user looks and marks. If it fails, the search will say why. */
  #prepare() {
    if (this.#isPrepared || this.edits.review.checked || !this.actions.isConnected) return;
    this.#isPrepared = true;
    request("POST", `${this.path}/prepare`).catch(() => {});
  }

  async findMore() {
    const { edits } = this;
    await this.#whileBusy(async () => {
      let before, answer;
      // A mark that is made meanwhile must stand, so the search then starts again.
      while (before !== edits.review) {
        await edits.save();
        if (!edits.isSaved) return toast(edits.problem?.message ?? "This needs greenfly to be in reach. Your marks are kept.");
        before = edits.review;
        answer = await request("POST", `${this.path}/more`);
      }
      const { changes, doubtful, labels, aphid_labels } = answer;
      const earlier = edits.counts();
      edits.learnLabels(labels, aphid_labels);
      edits.change(changes);
      fill(document.querySelector("#toasts"));
      const doubts = doubtful.map((box) => ({ box, crop: this.viewer.crop(box) }));
      this.#result = { review: edits.review, doubts, summary: summary(earlier, edits.counts()) };
    });
  }

  async #keep() {
    const { edits } = this;
    await this.#whileBusy(async () => {
      await edits.save();
      if (!edits.isSaved) return toast(edits.problem?.message ?? "This needs greenfly to be in reach. Your marks are kept.");
      const review = edits.review;
      await request("POST", `${this.path}/keep`);
      this.#keptAt = review;
      toast(`Later photos of ${edits.photo.place} will use this.`, { title: "Show", run: () => (location.hash = address("place", { name: edits.photo.place })) });
    });
  }

  async #whileBusy(work) {
    if (this.#isBusy) return;
    this.#isBusy = true;
    this.onChange();
    await work().finally(() => ((this.#isBusy = false), this.onChange()));
  }

  draw() {
    const { edits } = this;
    const { checked, taught } = edits.review;
    if (edits.canUndo) this.#prepare();
    const result = !checked && this.#result && edits.restsOn(this.#result.review) ? this.#result : null;
    const doubts = result?.doubts.filter(({ box }) => edits.isOpen(box)) ?? [];
    const isKept = this.#keptAt === edits.review;
    const scrolled = this.questions.querySelector(".doubts")?.scrollLeft;
    if (!doubts.some(({ box }) => box === this.viewer.focus)) this.viewer.focus = null;
    show(this.#find, this.#isBusy ? "Working…" : "Find more like these", { disabled: this.#isBusy || checked });
    show(this.#keeper, isKept ? "Kept" : "Keep for place", { hidden: !taught, disabled: this.#isBusy || isKept });
    const drawn = [result, ...doubts];
    if (drawn.length === this.#drawn.length && drawn.every((each, index) => each === this.#drawn[index])) return;
    this.#drawn = drawn;
    fill(this.questions,
      result && h("header",
        h("p", { role: "status" }, h("b", result.summary), doubts.length > 0 && " Least sure:"),
        button(".quiet", () => ((this.#result = null), this.onChange()), "Close")),
      doubts.length > 0 && h(".doubts", doubts.map((doubt) => this.#question(doubt))));
    this.questions.querySelector(".doubts")?.scrollTo(scrolled ?? 0, 0);
  }

  #question({ box, crop }) {
    const label = h("span", box[4]);
    label.style.color = colourOf(box[4], this.edits.photo.labels);
    // The next crop takes this one's place, where the second tap of a double would rule on it unseen.
    const answer = (picture, title, act) => Object.assign(button("", (event) => event.detail > 1 || act(), icon(picture)), { ariaLabel: title, title });
    return h(".doubt",
      Object.assign(button(".crop", () => this.viewer.show(box), crop, label), { title: "Show it in the photo" }),
      answer("check", `Yes, ${box[4]}`, () => this.edits.confirm(box)),
      answer("cross", `No ${box[4]}`, () => this.edits.reject(box)));
  }
}

// A button that is rebuilt under a finger loses its tap.
function show(element, text, state) {
  if (element.textContent !== text) element.textContent = text;
  Object.assign(element, state);
}

function summary(before, after) {
  const changes = [...new Set([...after.keys(), ...before.keys()])].map((label) => [label, (after.get(label) ?? 0) - (before.get(label) ?? 0)]);
  const told = changes.filter(([, change]) => change).map(([label, change]) => `${label} ${change > 0 ? "+" : "−"}${Math.abs(change)}`);
  return told.length ? `${told.join(", ")}.` : "The counts are the same.";
}

export function askForLabel(edits, onLabel) {
  const problem = h("p.notice.bad", { hidden: true });
  async function add(values) {
    const { name, is_aphid } = await get("/label", values);
    edits.learnLabels([name], is_aphid ? [name] : []);
    box.close();
    toast(`“${name}” ${is_aphid ? "adds to the aphid count" : "is counted apart from the aphids"}.`);
    onLabel(name);
  }
  const box = dialog("A new label", form("", (values) => add(values).catch((error) => (fill(problem, error.message).hidden = false)),
    field("Name", h("input", { name: "name", required: true, maxLength: 120, autofocus: true, autocapitalize: "none" })),
    h("p.muted", "A kind of aphid, such as nymph or black aphid, adds to the aphid count. Any other, such as whitefly or skin, is counted apart."),
    problem,
    h(".buttons", h("button.primary", "Add"))));
}

// On a place's page.
export function lessonsCard(place, { examples, counted_by_others: others }, redraw) {
  const query = (more) => new URLSearchParams({ place, ...more });
  const forget = (more) => request("DELETE", `/lessons?${query(more)}`).then(redraw);
  const recount = () => request("POST", `/lessons/recount?${query()}`).then(() => (location.hash = "#/model"));
  const told = (marks) => Object.entries(marks).map(([label, count]) => `${count} ${label === "background" ? "removed" : label}`).join(", ");
  return (examples.length > 0 || others > 0) && h("section.card.lessons",
    h("h2", "What it was taught here"),
    h("p.muted", examples.length ? "New photos of this place are counted with these marks." : "Nothing is kept for this place."),
    h("ul.events", examples.map(({ photo, name, marks }) =>
      h("li", h("span", h("a", { href: address("review", { place, id: photo }) }, name), ` · ${told(marks)}`), button(".quiet", () => forget({ photo }), "Forget")))),
    examples.length > 1 && button("", () => forget(), "Forget all"),
    others > 0 && h(".notice", h("p", `${many(others, "photo")} here ${others === 1 ? "was" : "were"} counted another way, so the trend restarts. A recount keeps your corrections.`), button("", recount, "Count again")));
}
