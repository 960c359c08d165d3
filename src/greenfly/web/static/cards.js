// A photo or a count by eye as a card, and deleting it.

import { request } from "./api.js";
import { address, button, dialog, fill, h, icon, toast } from "./dom.js";
import { boardTotal, capital, many, nameOf, number, tagLine, thumbnailOf } from "./format.js";
import { send } from "./queue.js";
import { askForTags } from "./tags.js";

const about = (verb, record) => ({ title: `${verb}: ${nameOf(record)}`, photo: record.digest && record.id });

// Out of reach, a page could not be drawn again.
export const onAnswer = (redraw) => (answer) => answer && redraw();

const restore = (record) => send("POST", `/photos/${record.id}/restore`, null, about("Restore", record));

export async function deleteRecord(record, redraw) {
  const answer = await send("DELETE", `/photos/${record.id}`, null, about("Delete", record));
  toast(answer ? "Deleted." : "It will be deleted once greenfly is in reach.", { title: "Undo", run: () => restore(record).then(onAnswer(redraw)) });
  return answer;
}

export function askToErase(records, redraw) {
  const problem = h("p.danger", { role: "alert" });
  async function erase() {
    await request("POST", "/erase", { ids: records.map(({ id }) => id) });
    box.close();
    toast("Deleted for good.");
    await redraw();
  }
  const box = dialog(`Delete ${records.length > 1 ? many(records.length, "record") : nameOf(records[0])} for good?`,
    h("p", "Pictures, positions, counts and kept marks are erased from the store, and cannot be restored. A large store takes minutes."),
    h("p.muted", "Backups, exports and models that you made earlier are not changed."),
    problem,
    h(".buttons", button(".danger", () => erase().catch((error) => fill(problem, error.message)), "Erase"), button("", () => box.close(), "Cancel")));
}

export function cardFace(photo) {
  const others = Object.entries(photo.by_label ?? {}).filter(([label, count]) => count && label !== "aphid");
  const isChanged = photo.corrected && photo.model_count != null && photo.count !== photo.model_count;
  return [
    h(".picture",
      photo.digest ? h("img", { src: thumbnailOf(photo), alt: photo.name, loading: "lazy" }) : h("span.muted", "Counted by eye"),
      photo.deleted ? h("span.badge.gone", "Deleted")
        : photo.count == null ? h("span.badge.poor", capital(photo.quality))
        : h("span.badge", photo.checked && icon("check"), many(photo.count, "aphid"))),
    h(".caption", h("b", photo.place), h("span", tagLine(photo)),
      boardTotal(photo) && h("strong", boardTotal(photo)),
      others.length > 0 && h("span", others.map(([label, count]) => `${number(count, 0)} ${label === "insect" ? "other" : label}`).join(", ")),
      isChanged && h("span", `Corrected from ${number(photo.model_count, 0)}`),
      photo.count == null && !photo.deleted && h("p", photo.retake)),
  ];
}

export function photoCard(photo, list, redraw) {
  const changed = onAnswer(redraw);
  const withButtons = (selector, ...buttons) => h(selector, cardFace(photo), h(".buttons", buttons));
  if (photo.deleted) return withButtons(".photo.deleted", button("", () => restore(photo).then(changed), "Restore"), button(".danger", () => askToErase([photo], redraw), "Delete for good"));
  if (!photo.digest) return withButtons(".photo", button("", () => askForTags([photo], changed), "Tags"), button("", () => deleteRecord(photo, redraw).then(changed), "Delete"));
  return h("a.photo", { href: address("review", { ...list, id: photo.id }), title: photo.name }, cardFace(photo));
}

// In place of its review, to which Back or an old link may lead.
export function deletedPage(photo, redraw) {
  const after = () => request("GET", `/photos/${photo.id}`).then(redraw, () => (location.hash = "#/photos?view=deleted"));
  return h(".empty", h("h2", `${nameOf(photo)} is deleted`), h("p", "It is in no count or trend."), h(".lone", photoCard(photo, {}, after)));
}
