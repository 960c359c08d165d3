// The tags in force for the next photos: their form, and the bar that shows them beside the camera's button.

import { button, fill, form, h } from "./dom.js";
import { capital, day, today } from "./format.js";
import { tagFields, tagsOf } from "./tags.js";

// A date, a name and being picked last until the phone's day ends. They would spoil tomorrow's photos.
function remembered() {
  const { since, ...tags } = { kind: "", ...JSON.parse(localStorage.tags ?? "{}") };
  return since === today() ? tags : { place: tags.place, kind: tags.kind, treatment: tags.treatment };
}

export function followRenaming(place, to) {
  const tags = JSON.parse(localStorage.tags ?? "{}");
  if (tags.place?.trim().toLowerCase() === place.toLowerCase()) localStorage.tags = JSON.stringify({ ...tags, place: to });
}

export function tagsInForce(places, signal) {
  let { lastUnit, ...first } = remembered();
  let since = today();
  const card = form(".card", () => {}, h("h2", "Tags for the next photos"), tagFields(first, places),
    h("p.muted", "Without a date, a photo has its own, or else today's. A name serves the next photo or batch, which is added up as one."));
  const chips = Object.assign(button(".tagbar", () => card.scrollIntoView({ behavior: "smooth", block: "center" })), { title: "Change the tags" });
  const again = button(".quiet", () => set({ unit: lastUnit }));

  function set(values) {
    for (const [name, value] of Object.entries(values)) card.elements[name][name === "picked" ? "checked" : "value"] = value;
    update();
  }

  function update() {
    const tags = tagsOf(card);
    const chip = (text, isUnusual) => text && h(isUnusual ? "span.unusual" : "span", text);
    localStorage.tags = JSON.stringify({ ...tags, lastUnit, since });
    fill(chips,
      chip(tags.place.trim() || "No place", !tags.place.trim()), chip(capital(tags.kind || "no whole unit"), !tags.kind), chip(tags.treatment),
      chip(tags.unit && `Name: ${tags.unit}`, true), tags.day ? chip(day(tags.day), tags.day !== today()) : chip("Photo's date"), chip(tags.picked && "Picked", true));
    fill(again, `More of ${lastUnit}, such as its other side`).hidden = !lastUnit || !!tags.unit;
  }

  function lapse() {
    if (since === today()) return;
    [since, lastUnit] = [today(), ""];
    set({ unit: "", day: "", picked: false });
  }

  card.oninput = card.onchange = () => ((since = today()), update());
  document.addEventListener("visibilitychange", lapse, { signal });
  update();
  return {
    card,
    bar: h(".inforce", chips, again),
    values: () => (lapse(), tagsOf(card)),
    // A name that stayed would add later leaves to this one.
    used() {
      lastUnit = tagsOf(card).unit;
      set({ unit: "" });
    },
  };
}
