// What waits in the queue, in sight on every page.

import { button, dialog, fill, h, icon } from "./dom.js";
import { many } from "./format.js";
import { fileOf, hurry, queue, retry, withdraw } from "./queue.js";
import { uploads } from "./uploads.js";

const IN_BAR = 3;
const LISTED = 50;
const SIDE = 112;
const BRIEF_MS = 1200; // What is sent within this would only flicker.

const thumbnails = new Map();
let drawing = Promise.resolve();

// One at a time, since a phone has little memory. A format that the browser cannot show leaves the icon.
function thumbnailOf(item) {
  if (!thumbnails.has(item.key)) thumbnails.set(item.key, (drawing = drawing.then(() => draw(item)).catch(() => null)));
  return thumbnails.get(item.key);
}

async function draw(item) {
  const bitmap = await createImageBitmap(await fileOf(item));
  const [canvas, side] = [h("canvas", { width: SIDE, height: SIDE }), Math.min(bitmap.width, bitmap.height)];
  canvas.getContext("2d").drawImage(bitmap, (bitmap.width - side) / 2, (bitmap.height - side) / 2, side, side, 0, 0, SIDE, SIDE);
  bitmap.close();
  return canvas.toDataURL("image/jpeg");
}

function picture(item) {
  const frame = h("span.thumb", icon(item.name ? "camera" : item.path === "/counts" ? "check" : item.photo ? "mark" : "label"));
  const show = (src) => src && h("img", { src, alt: "", onload: ({ target }) => fill(frame, target) });
  if (item.name) thumbnailOf(item).then(show);
  else if (item.photo) show(`/api/photos/${item.photo}/thumbnail`);
  return frame;
}

// Refusals first, then the newest.
const ordered = () => queue.items.toReversed().sort((a, b) => !a.refusal - !b.refusal);

function headline() {
  const refused = queue.items.filter((item) => item.refusal).length;
  const waiting = queue.items.length - refused + uploads.unkept.length;
  return [refused && `${refused} refused`, waiting && `${waiting} waiting`].filter(Boolean).join(", ");
}

function row(item) {
  const { title, refusal, undo, isWithdrawn } = item;
  return h("li", picture(item),
    h("div", h("b", title), refusal && h("p.danger", refusal), isWithdrawn && h("p.muted", "It may have arrived, so it will be deleted there.")),
    h(".buttons",
      refusal && button(".quiet", () => retry(item), "Try again"),
      (refusal || (undo && !isWithdrawn)) && button(".quiet.danger", () => discard(item), "Discard")));
}

// The queue may hold a camera's only copy.
async function discard(item) {
  if (!item.name) return withdraw(item);
  const box = dialog("Discard this photo?", h("p", `${item.title} is not in the store, and may be nowhere else.`),
    h(".buttons", button(".danger", () => withdraw(item).then(() => box.close()), "Discard it"), button("", () => box.close(), "Keep it")));
}

function showList() {
  const [why, list] = [h(".results"), h("ul.queued")];
  const box = dialog("Waiting to be sent", why, list);
  let rows = new Map();
  function update() {
    if (!headline()) return box.close();
    const { length } = uploads.unkept;
    fill(why,
      h("p", queue.hitch && `${queue.hitch} `, "All this is kept in this browser, and is sent while the app is open and in reach."),
      length > 0 && h("p.notice", `Keep this page open: ${many(length, "more photo")} will follow.`),
      queue.items.length > LISTED && h("p.muted", `Shown: ${LISTED} of ${queue.items.length}.`));
    // Rows are reused, so that no button goes from under a finger.
    rows = new Map(ordered().slice(0, LISTED).map((item) => [stateOf(item), rows.get(stateOf(item)) ?? row(item)]));
    if ([...rows.values()].some((each, index) => each !== list.children[index]) || rows.size !== list.children.length) fill(list, [...rows.values()]);
  }
  why.after(button("", hurry, "Send now"));
  uploads.addEventListener("change", update);
  box.addEventListener("close", () => uploads.removeEventListener("change", update));
  update();
}

const stateOf = ({ key, refusal, isWithdrawn }) => [key, refusal, isWithdrawn].join();

export function waitingBar() {
  const [pictures, text] = [h("span.thumbs"), h("span", { role: "status" })];
  const bar = Object.assign(button(".waiting", showList, pictures, text), { hidden: true });
  let shown, timer;
  function update() {
    for (const key of thumbnails.keys()) if (!queue.items.some((item) => item.key === key)) thumbnails.delete(key);
    const [first, line] = [ordered().slice(0, IN_BAR), headline()];
    if (!line) (bar.hidden = true), (timer = clearTimeout(timer));
    else if (queue.hitch || first[0]?.refusal) bar.hidden = false;
    else timer ??= setTimeout(() => ((bar.hidden = false), update()), BRIEF_MS);
    if (bar.hidden) return;
    bar.classList.toggle("bad", !!first[0]?.refusal);
    bar.dataset.count = queue.items.length + uploads.unkept.length;
    bar.title = line;
    if (text.textContent !== line) fill(text, line);
    if (shown !== (shown = first.map(stateOf).join())) fill(pictures, first.map(picture));
  }
  uploads.addEventListener("change", update);
  return bar;
}
