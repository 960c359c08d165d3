// The list of photos.

import { get, request } from "./api.js";
import { auditCards } from "./audit.js";
import { button, dialog, h, icon, select, toast } from "./dom.js";
import { capital, day, many, number } from "./format.js";

const VIEWS = [["newest", "Newest"], ["uncertain", "Least certain"], ["audit", "Audit"], ["deleted", "Deleted"]];
const EMPTY = {
  newest: "No photos yet. Count one, and it appears here.",
  uncertain: "Every photo is checked.",
  deleted: "Nothing is deleted.",
};
const PAGE = 60;

export const address = (page, query) => `#/${page}?${new URLSearchParams(query)}`;

export async function deletePhoto(id, afterUndo) {
  await request("DELETE", `/photos/${id}`);
  toast("Deleted.", { title: "Undo", run: () => request("POST", `/photos/${id}/restore`).then(afterUndo) });
}

export function photoCard(photo, list, redraw) {
  const caption = h(".caption", h("b", photo.place), h("span", [day(photo.day), photo.kind, photo.unit].filter(Boolean).join(" · ")));
  const others = Object.entries(photo.by_label ?? {}).filter(([label, count]) => count && label !== "aphid");
  if (others.length) caption.append(h("span", others.map(([label, count]) => `${number(count, 0)} ${label}`).join(", ")));
  const picture = h(".picture",
    photo.digest ? h("img", { src: `/api/photos/${photo.id}/thumbnail`, alt: photo.name, loading: "lazy" }) : h("span.muted", "Counted by eye"),
    photo.count == null ? h("span.badge.poor", capital(photo.quality)) : h("span.badge", photo.checked && icon("check"), many(photo.count, "aphid")),
  );
  if (photo.deleted) return h(".photo", picture, caption, button("", () => request("POST", `/photos/${photo.id}/restore`).then(redraw), "Restore"));
  if (!photo.digest) return h(".photo", picture, caption, button("", () => deletePhoto(photo.id, redraw).then(redraw), "Delete"));
  return h("a.photo", { href: address("review", { ...list, id: photo.id }), title: photo.name }, picture, caption);
}

export async function photosPage({ view = "newest", place }, _, redraw) {
  const list = { view, ...(place && { place }) };
  const [first, places, audits] = await Promise.all([get("/photos", { ...list, limit: PAGE }), get("/places"), view === "audit" && get("/audits", place && { place })]);
  const grid = h(".grid");
  const more = button(".more", async () => add(await get("/photos", { ...list, limit: PAGE, offset: grid.children.length })), "Show more");
  function add({ photos, total }) {
    grid.append(...photos.map((photo) => photoCard(photo, list, redraw)));
    more.hidden = grid.children.length >= total;
  }
  add(first);
  const filter = select("place", [["", "All places"], ...places.map((name) => [name, name])], place ?? "");
  Object.assign(filter, { ariaLabel: "Place", onchange: () => (location.hash = address("photos", { view, place: filter.value })) });
  return [
    h("header.title", h("h1", "Photos ", h("small", number(first.total, 0))), button("", showExports, "Export")),
    h(".toolbar", h(".choices", VIEWS.map(([name, title]) => h("a", { href: address("photos", { ...list, view: name }), ariaCurrent: name === view ? "true" : null }, title))), filter),
    view === "audit" && auditCards(audits, place, redraw),
    !first.total && EMPTY[view] && h("p.empty", EMPTY[view]),
    grid,
    more,
  ];
}

async function showExports() {
  const { checked_photos } = await get("/models");
  const link = (path, title) => h("a.button", { href: `/api/export/${path}`, download: "" }, title);
  dialog("Export",
    h("p", "Every count, the model's and yours, with the events."),
    link("counts.csv", "Counts as CSV"),
    link("detections.csv", "Insects as CSV, with their lengths"),
    h("p", checked_photos ? `Labels for the ${many(checked_photos, "photo")} that you have checked.` : "Labels can be exported once a photo is checked."),
    checked_photos > 0 && h(".buttons", ["coco", "voc", "yolo"].map((format) => link(`labels.zip?to=${format}`, format.toUpperCase()))),
  );
}
