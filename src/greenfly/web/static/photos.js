// The list of photos.

import { get } from "./api.js";
import { auditCards } from "./audit.js";
import { askToErase, cardFace, onAnswer, photoCard } from "./cards.js";
import { address, button, dialog, fill, h, select } from "./dom.js";
import { many, nameOf, number } from "./format.js";
import { askForTags } from "./tags.js";

const VIEWS = [["newest", "Newest"], ["uncertain", "Least certain"], ["audit", "Audit"], ["deleted", "Deleted"]];
const EMPTY = {
  newest: "No photos yet. Count one, and it appears here.",
  uncertain: "Every photo is checked.",
  deleted: "Nothing is deleted.",
};
const PAGE = 60;

export async function photosPage({ view = "newest", place }, _, redraw) {
  const list = { view, ...(place && { place }) };
  const [first, places, audits] = await Promise.all([get("/photos", { ...list, limit: PAGE }), get("/places"), view === "audit" && get("/audits", place && { place })]);
  const [grid, shown, chosen] = [h(".grid"), [], new Set()];
  let [isChoosing, offset, last] = [false, 0, null];
  const more = button(".more", async () => add(await get("/photos", { ...list, limit: PAGE, offset })), "Show more");
  const card = (photo) => (isChoosing ? choice(photo) : photoCard(photo, list, redraw));
  // A photo that arrived meanwhile has moved the others down.
  function add({ photos, total }) {
    const fresh = photos.filter((photo) => !shown.some(({ id }) => id === photo.id));
    shown.push(...fresh);
    grid.append(...fresh.map(card));
    more.hidden = (offset += photos.length) >= total || !photos.length;
  }

  function choice(photo) {
    function onclick({ target, shiftKey }) {
      const ends = [photo, (shiftKey && last) || photo].map((each) => shown.indexOf(each));
      choose(shown.slice(Math.min(...ends), Math.max(...ends) + 1), target.checked);
      last = photo;
    }
    return h("label.photo.choice", cardFace(photo), h("input", { type: "checkbox", ariaLabel: nameOf(photo), onclick }));
  }
  function choose(photos, isChosen) {
    for (const photo of photos) chosen[isChosen ? "add" : "delete"](photo);
    grid.querySelectorAll(".choice input").forEach((box, index) => (box.checked = chosen.has(shown[index])));
    fill(tally, `${chosen.size} selected`);
    act.disabled = !chosen.size;
  }
  function toggle() {
    isChoosing = !isChoosing;
    fill(toggler, isChoosing ? "Cancel" : "Select");
    fill(grid, shown.map(card));
    bar.hidden = !isChoosing;
    choose(shown, false);
  }
  const [tally, toggler] = [h("b"), Object.assign(button("", toggle, "Select"), { hidden: !first.total })];
  const act = view === "deleted" ? button(".danger", () => askToErase([...chosen], redraw), "Delete for good") : button(".primary", () => askForTags([...chosen], onAnswer(redraw)), "Change tags");
  const bar = h(".selection", { hidden: true }, tally, button(".quiet", () => choose(shown, chosen.size < shown.length), "All shown"), act);
  add(first);
  const filter = select("place", [["", "All places"], ...places.map((name) => [name, name])], place ?? "");
  Object.assign(filter, { ariaLabel: "Place", onchange: () => (location.hash = address("photos", { view, place: filter.value })) });
  return [
    h("header.title", h("h1", "Photos ", h("small", number(first.total, 0))), h(".buttons", toggler, button("", showExports, "Export"))),
    h(".toolbar", h(".choices", VIEWS.map(([name, title]) => h("a", { href: address("photos", { ...list, view: name }), ariaCurrent: name === view ? "true" : null }, title))), filter),
    view === "audit" && auditCards(audits, place, redraw),
    !first.total && EMPTY[view] && h("p.empty", EMPTY[view]),
    bar,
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
