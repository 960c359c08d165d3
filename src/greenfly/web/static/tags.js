// The fields that say where a count belongs, and the dialog that changes them for one record or many.

import { getOrLast } from "./api.js";
import { dialog, field, fill, form, h, toast } from "./dom.js";
import { KINDS, many, nameOf, tagLine, thumbnailOf } from "./format.js";
import { send } from "./queue.js";

const TAGS = ["place", "kind", "unit", "treatment", "day", "picked"];

// A tag that is null differs between the records.
export function tagFields(tags, places) {
  const text = (name, hint, more) => h("input", {
    name, placeholder: tags[name] === null ? "Several" : hint, value: tags[name] ?? "", maxLength: 120, autocomplete: "off", oninput: ({ target }) => (target.placeholder = hint), ...more,
  });
  const kinds = KINDS.map(([value, title]) => h("label", h("input", { type: "radio", name: "kind", value, checked: value === tags.kind }), h("span", title)));
  const id = `places-${Math.random().toString(36).slice(2)}`;
  return h(".fields",
    field("Place", text("place", "Such as North house", { list: id })),
    h("datalist", { id }, places.map((value) => h("option", { value }))),
    field("Treatment", text("treatment", "None")),
    h("fieldset.field.wide", h("legend", "What is counted in full"), h(".choices", kinds)),
    field("Leaf, plant or board name", text("unit", "Optional", { title: "Photos with one name on one day are added up" })),
    field("Date", h("input", { type: "date", name: "day", value: tags.day ?? "", min: "1950-01-01", max: "2099-12-31" })),
    h("label.tick.wide", h("input", { type: "checkbox", name: "picked", checked: !!tags.picked, indeterminate: tags.picked === null }), "Picked because it has aphids"),
  );
}

export function tagsOf(form) {
  const { day, picked, place, kind, unit, treatment } = Object.fromEntries(new FormData(form));
  return { place, kind, unit, treatment, picked: !!picked, ...(day && { day }) };
}

// Only the tags that are touched are sent. They change in `records` too, and then `onChange` gets the server's answer,
// or null if that has to wait. `more` gives further content, and gets a way to close the dialog.
export async function askForTags(records, onChange, more = () => []) {
  const [first] = records;
  const shared = Object.fromEntries(TAGS.map((name) => [name, records.every((each) => each[name] === first[name]) ? first[name] : null]));
  const what = records.length > 1 ? many(records.length, "record") : nameOf(first);
  const address = location.hash;
  const fields = tagFields(shared, await getOrLast("/places", []));
  if (location.hash !== address) return;
  const [touched, caution, problem] = [new Set(), h("p.notice", { hidden: true }), h("p.notice.bad", { hidden: true, role: "alert" })];

  async function change(changes, showsRefusal) {
    const answer = await send("POST", "/retag", { records: changes }, { title: `Tags of ${what}`, photo: first.digest && first.id, showsRefusal });
    records.forEach((record, index) => Object.assign(record, changes[index]));
    return answer;
  }

  async function save() {
    const given = Object.entries(tagsOf(tags)).filter(([name]) => touched.has(name));
    if (!given.length) return close();
    const earlier = records.map((record) => Object.fromEntries([["id", record.id], ...given.map(([name]) => [name, record[name]])]));
    const answer = await change(records.map(({ id }) => ({ id, ...Object.fromEntries(given) })), true);
    await close();
    toast(answer ? `Changed the tags of ${what}.` : "The new tags wait to be sent.", { title: "Undo", run: () => change(earlier).then(onChange) });
    return onChange(answer);
  }

  const close = () => (box.close(), closed);
  const tags = form("", () => save().catch((error) => Object.assign(fill(problem, error.message), { hidden: false }).scrollIntoView({ block: "nearest" })),
    records.length > 1
      ? h("p.muted", "Only the tags that you change here are changed.")
      : h(".subject", first.digest && h("img", { src: thumbnailOf(first), alt: "" }), h("p.muted", `${first.place} · ${tagLine(first)}`)),
    fields, caution, problem, h("button.primary", "Save"), more(close));
  tags.elements.day.required = shared.day !== null;
  tags.oninput = ({ target }) => {
    touched.add(target.name);
    const { unit } = tagsOf(tags);
    fill(caution, `Those of one place and day will be added up, as parts of ${unit}.`).hidden = !(records.length > 1 && touched.has("unit") && unit);
  };
  const box = dialog(`Tags of ${what}`, tags);
  const closed = closeOnBack(box);
}

// Back closes it and stays on the page. Resolves once its step has left the history, so that a page can follow.
function closeOnBack(box) {
  history.pushState({ isDialog: true }, "");
  let hasLeft = false;
  box.addEventListener("close", () => hasLeft || history.back());
  return new Promise((resolve) => addEventListener("popstate", () => ((hasLeft = true), box.close(), resolve()), { once: true }));
}
