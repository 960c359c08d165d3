// A folder of photos: its files, and the tags that their paths give, to be seen before anything is counted.

import { request } from "./api.js";
import { button, dialog, field, fill, form, h } from "./dom.js";
import { many } from "./format.js";

const PHOTO = /\.(avif|bmp|hei[cf]|hif|jfif|jpe?g?|mpo|png|tiff?|webp)$/i;
const OVERLAYS = ".greenfly-overlays";
const SHOWN = 3;
const NOUNS = { day: "date", place: "place", kind: "kind", unit: "unit", treatment: "treatment" };
const PAUSE = 250;

export const chosenFolder = (files) => [...files].map((file) => ({ file, path: file.webkitRelativePath }));

// Null if no folder was dropped.
export async function droppedFolder(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry());
  if (!entries.some((entry) => entry?.isDirectory)) return null;
  const items = [];
  for (const entry of entries) {
    if (entry?.isFile) items.push({ file: await new Promise((resolve, reject) => entry.file(resolve, reject)), path: entry.fullPath.slice(1) });
    if (!entry?.isDirectory || entry.name.startsWith(".")) continue;
    const reader = entry.createReader();
    for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) entries.push(...some);
  }
  return items;
}

const base64 = (file) => new Promise((resolve, reject) => {
  Object.assign(new FileReader(), { onerror: reject, onload: ({ target }) => resolve(target.result.split(",")[1] ?? "") }).readAsDataURL(file);
});

// `send` takes pairs of a file and its tags. `tags` serve where the paths say nothing.
export async function offerFolder(items, tags, send) {
  const ours = items.filter(({ file }) => file.name === OVERLAYS).map(({ path }) => path.slice(0, -OVERLAYS.length));
  const shown = items.filter(({ path }) => !path.includes("/.") && !ours.some((folder) => path.startsWith(folder)));
  const photos = shown.filter(({ path }) => PHOTO.test(path)).sort((a, b) => (a.path < b.path ? -1 : 1));
  if (!photos.length) return send([]);
  const tables = {};
  for (const { file, path } of shown) if (file.name.toLowerCase() === "metadata.csv") tables[path] = await base64(file);

  const pattern = h("input", { value: localStorage.pattern ?? "", placeholder: "{date}/{place}/{kind}/*", autocomplete: "off", autocapitalize: "off", spellcheck: false });
  const dayZero = h("input", { type: "date" });
  const dayField = field("Date of day 0", dayZero);
  const [preview, start] = [h(".results"), h("button.primary")];
  let fitting = [];
  let asked = 0;

  async function update(pause) {
    const turn = ++asked;
    start.disabled = true;
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (turn !== asked) return;
    const question = { pattern: pattern.value, photos: photos.map(({ path }) => path), tables, day_zero: dayZero.value || null };
    const answer = await request("POST", "/folder", question).catch((error) => ({ error }));
    if (turn !== asked) return;
    const read = answer.photos?.map((each, index) => ({ ...photos[index], ...each })) ?? [];
    fitting = read.filter((each) => each.tags);
    dayField.hidden = !dayZero.value && !answer.error?.message.includes("day 0");
    fill(preview, answer.error ? h("p.notice.bad", answer.error.message) : previewOf(read, fitting, answer));
    fill(start, `Count ${many(fitting.length, "photo")}`).disabled = !fitting.length;
  }
  pattern.oninput = dayZero.oninput = () => update(PAUSE);

  function submit() {
    localStorage.pattern = pattern.value;
    box.close();
    send(fitting.map((each) => [each.file, { ...tags, ...each.tags }]));
  }
  await update(0);
  const box = dialog("Tags from the folder", form("", submit,
    h("p.muted", "Do the names of its folders or files say where each photo belongs? Put {date}, {place}, {kind}, {unit} or {treatment} for those parts, and * for the rest. If not, leave this empty."),
    field("Pattern", pattern), dayField, preview,
    h(".buttons", start, button("", () => box.close(), "Cancel"))));
}

function previewOf(read, fitting, { distinct, notes }) {
  const misfits = read.filter((each) => each.misfit);
  const names = Object.keys(distinct);
  const spread = fitting.filter((_, index) => index % Math.ceil(fitting.length / SHOWN) === 0);
  return [
    spread.map(({ path, tags }) => h("p", h("span.muted", path), h("br"), h("b", names.map((name) => tags[name] ?? "?").join(" · ")))),
    fitting.length > 0 && names.length > 0 && h("p", `In all: ${names.filter((name) => NOUNS[name]).map((name) => many(distinct[name], NOUNS[name])).join(", ")}.`),
    notes.map((note) => h("p.muted", note)),
    misfits.length > 0 && h("details.notice", { open: misfits.length <= SHOWN },
      h("summary", `Left out, for not fitting: ${many(misfits.length, "photo")}`),
      misfits.map(({ path, misfit }) => h("p", `${path}: ${misfit}.`))),
  ];
}
