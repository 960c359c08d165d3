// The fields that say where a count belongs.

import { field, h } from "./dom.js";
import { KINDS } from "./format.js";

export function tagFields(tags, places) {
  const text = (name, placeholder, more) => h("input", { name, placeholder, value: tags[name] ?? "", maxLength: 120, autocomplete: "off", ...more });
  const kinds = KINDS.map(([value, title]) => h("label", h("input", { type: "radio", name: "kind", value, checked: value === (tags.kind ?? "") }), h("span", title)));
  const id = `places-${Math.random().toString(36).slice(2)}`;
  return h(".fields",
    field("Place", text("place", "Such as North house", { list: id })),
    h("datalist", { id }, places.map((value) => h("option", { value }))),
    field("Treatment", text("treatment", "None")),
    h("fieldset.field.wide", h("legend", "What is counted in full"), h(".choices", kinds)),
    field("Leaf, plant or board name", text("unit", "Optional", { title: "Photos with one name on one day are added up" })),
    field("Date", h("input", { type: "date", name: "day", value: tags.day ?? "", title: "If empty, the photo's own" })),
    h("label.tick.wide", h("input", { type: "checkbox", name: "picked", checked: !!tags.picked }), "Picked because it has aphids"),
  );
}

export function tagsOf(form) {
  const { day, picked, place, kind, unit, treatment } = Object.fromEntries(new FormData(form));
  return { place, kind, unit, treatment, picked: !!picked, ...(day && { day }) };
}
