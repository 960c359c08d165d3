// What came of a batch of photos, as they are in the store now.

import { getOr } from "./api.js";
import { photoCard } from "./cards.js";
import { fill, h } from "./dom.js";
import { many, number } from "./format.js";
import { queue } from "./queue.js";
import { uploads } from "./uploads.js";

const SHOWN = 24;
const MOST_LOOKED_UP = 500;
const NOTES = {
  poor: ["Too poor to count", "These are missing counts, not clean units. Take them again, or check them by eye."],
  known: ["Here already", "These count once, and keep their first tags."],
  deleted: ["Deleted since"],
};

const outcomeOf = ({ photo }) => (photo.deleted ? "deleted" : !photo.new ? "known" : photo.count == null ? "poor" : "counted");

// They may have been corrected, retagged or deleted since they were counted.
export async function refreshBatch() {
  const items = uploads.done.filter((item) => item.photo).slice(-MOST_LOOKED_UP);
  const rows = items.length && (await getOr(`/records?${items.map(({ photo }) => `id=${photo.id}`).join("&")}`, null));
  if (!rows) return;
  for (const item of items) {
    const row = rows.find(({ id }) => id === item.photo.id);
    Object.assign(item, { card: null, isErased: !row, photo: { ...item.photo, deleted: true, ...row } });
  }
}

export function showBatch(element, redraw) {
  const { total, done } = uploads;
  const having = (outcome) => done.filter((item) => item.photo && outcomeOf(item) === outcome);
  const cards = (items) => h(".grid", items.filter((item) => !item.isErased).slice(-SHOWN).reverse().map((item) => (item.card ??= photoCard(item.photo, {}, redraw))));
  const part = (items, title, note) => items.length > 0 && h(".results", h("h3", `${title}: ${number(items.length, 0)}`), note && h("p.muted", note), cards(items));
  const [counted, failed] = [having("counted"), done.filter((item) => item.error)];
  const apart = Object.entries(NOTES).map(([outcome, texts]) => part(having(outcome), ...texts)).filter(Boolean);
  const left = total - done.length;
  fill(element, total > 0 && [
    h("h2", !left ? `Counted ${many(counted.length, "photo")}${counted.length < total ? ` of ${number(total, 0)}` : ""}`
      : queue.hitch ? `${many(left, "photo")} will be counted once greenfly is in reach` : `Counting ${done.length + 1} of ${total}…`),
    left > 0 && h("progress", { max: total, value: done.length }),
    failed.length > 0 && h(".notice.bad", h("h3", `Not saved: ${failed.length}`), failed.slice(0, SHOWN).map((item) => h("p", item.error))),
    apart,
    apart.length ? part(counted, "Counted") : cards(counted),
  ]);
}
