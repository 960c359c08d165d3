// Checking and correcting one photo.

import { get, getPicture } from "./api.js";
import { deleteRecord, deletedPage } from "./cards.js";
import { address, button, dialog, fill, h, icon, table, toast } from "./dom.js";
import { Edits } from "./edits.js";
import { boardTotal, capital, day, many, number, span } from "./format.js";
import { Gestures } from "./gestures.js";
import { loadPhoto } from "./saving.js";
import { measuresOf } from "./scale.js";
import { askForTags } from "./tags.js";
import { Teaching, askForLabel } from "./teaching.js";
import { toolsFor } from "./tools.js";
import { Viewer, colourOf } from "./viewer.js";

const OTHER_KEYS = [
  ["1 to 9", "Choose a label"], ["F", "Find more like these"], ["Z, Shift Z", "Undo, redo"], ["D, H", "Dots; hide the marks"], ["+, -, 0", "Zoom in, out, fit"],
  ["Arrows", "Move a cross. With Shift, drag"], ["Space", "Tap at the cross"], ["Delete", "Remove the selected box"],
  ["Enter", "Mark as checked, and go on"], ["N, B", "Next photo, or the one before"], ["Esc", "Put the tool down, or go back"],
];
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const NEIGHBOURS = 500;
const DOTS_FROM = 100;
// A photo can be checked only once it has been in sight.
const SEEN_MS = 700;

export async function reviewPage({ id, from, ...list }, signal, redraw) {
  const photo = await loadPhoto(id);
  if (photo.deleted) return deletedPage(photo, redraw);
  if (!photo.digest) throw new Error("This count has no photo.");
  const neighbours = get("/photos", { ...list, limit: NEIGHBOURS }).then(({ photos }) => photos.filter((each) => each.digest && !each.deleted), () => []);
  const isFromCamera = from === "camera";
  const chosen = { tool: "look", label: "aphid", dots: photo.boxes.length >= DOTS_FROM, hidden: false };
  let isSeen = false;

  const canvas = h("canvas", { ariaLabel: `${photo.name}, with its boxes`, tabIndex: 0 });
  const edits = new Edits(photo, update);
  const viewer = new Viewer(canvas, photo, signal);
  const gestures = new Gestures(viewer, signal);
  const tools = toolsFor(edits, viewer, chosen, () => use("look"));
  const teaching = new Teaching(edits, viewer, update);
  viewer.load(getPicture(`/photos/${photo.id}/picture`)).then(
    () => setTimeout(() => ((isSeen = true), update()), SEEN_MS),
    (error) => signal.aborted || toast(error.message, { title: "Try again", run: redraw }),
  );

  const choose = (choice) => (Object.assign(chosen, choice), update());
  const use = (tool) => choose({ tool, hidden: false });
  // A label always brings the tool that gives it, so what the next tap does never depends on what came before.
  const useLabel = (label) => label && choose({ label, tool: "label", hidden: false });
  const toggle = (name) => () => choose({ hidden: false, [name]: !chosen[name] });

  function useNewLabel(label) {
    useLabel(label);
    chips.get(label).scrollIntoView({ block: "nearest", inline: "center" });
  }

  async function leave(step) {
    await edits.save();
    // An audit ends at its figures, not at the photos that were checked before.
    const isWanted = (each) => list.view !== "audit" || !each.checked || each.id === photo.id;
    const photos = step && !isFromCamera ? (await neighbours).filter(isWanted) : [];
    const next = photos[photos.findIndex((each) => each.id === photo.id) + step];
    if (!signal.aborted) location.hash = isFromCamera ? "#/count" : next ? address("review", { ...list, id: next.id }) : address("photos", list);
  }

  // While the next photo loads, neither button does anything more.
  async function check() {
    if (!isSeen) return;
    isSeen = false;
    if (!edits.review.checked) edits.change({ checked: true });
    await leave(1);
  }

  const removeSelected = () => viewer.selected && edits.remove(viewer.selected);
  // A held Enter would mark photo after photo as checked, unseen.
  const keys = {
    ...Object.fromEntries(Object.entries(tools).map(([name, { key }]) => [key, () => use(name)])),
    ...Object.fromEntries(Array.from({ length: 9 }, (_, index) => [index + 1, () => useLabel(photo.labels[index])])),
    ...Object.fromEntries(Object.entries(ARROWS).map(([key, direction]) => [key, (event) => gestures.step(direction, event)])),
    " ": (event) => event.repeat || gestures.tapAtCross(), delete: removeSelected, backspace: removeSelected,
    z: (event) => (event.shiftKey ? edits.redo() : edits.undo()), f: () => teaching.findMore(), d: toggle("dots"), h: toggle("hidden"),
    enter: (event) => event.repeat || check(), n: () => leave(1), b: () => leave(-1), escape: () => (chosen.tool === "look" ? leave(0) : use("look")),
    "+": () => viewer.zoom(1.5), "=": () => viewer.zoom(1.5), "-": () => viewer.zoom(1 / 1.5), 0: () => viewer.fit(), "?": () => showKeys(tools),
  };
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const isTaken = document.querySelector("dialog") || ((event.ctrlKey || event.metaKey || event.altKey) && key !== "z");
    if (isTaken || !keys[key] || (["enter", " "].includes(key) && event.target.matches("button"))) return;
    event.preventDefault();
    keys[key](event);
  }, { signal });

  // Buttons are made once, since one that is rebuilt under a finger loses its tap.
  const [name, total, measured, hint, problem] = [".name", ".total", "p.measured", "p.hint", ".problem"].map((each) => h(each));
  const small = (picture, title, action) => Object.assign(button(".round", action, icon(picture)), { ariaLabel: title, title });
  const toolButton = (picture, title, key, action) => Object.assign(button(".tool", action, icon(picture), title), { title: `Key ${key.toUpperCase()}` });
  const toolButtons = new Map(Object.entries(tools).map(([each, { title, key }]) => [each, toolButton(each, title, key, () => use(each))]));
  const [undo, redo] = [toolButton("undo", "Undo", "z", () => edits.undo()), toolButton("redo", "Redo", "shift z", () => edits.redo())];
  const [dots, hide] = [toolButton("dots", "Dots", "d", toggle("dots")), toolButton("eye", "Hide", "h", toggle("hidden"))];
  const checker = button(".primary.large", check, icon("check"), "Mark as checked");
  const reopener = button(".large", async () => edits.change({ checked: false }), icon("check"), "Checked. Reopen");
  const newLabel = button(".chip.new", () => askForLabel(edits, useNewLabel), "+ New", h("span.desk", "label"));
  const labels = h(".labels", newLabel);
  const chips = new Map();

  function addChip(label) {
    const swatch = h("i");
    swatch.style.background = colourOf(label, photo.labels);
    chips.set(label, button(".chip", () => useLabel(label), swatch, label, h("b")));
    newLabel.before(chips.get(label));
  }

  function update() {
    const counts = edits.counts();
    const { boxes, checked, region } = edits.review;
    const tool = tools[chosen.tool];
    const isReshaping = tool === tools.box;
    const count = photo.aphid_labels.reduce((sum, each) => sum + (counts.get(each) ?? 0), 0);
    const isMissing = photo.quality !== "ok" && !checked;
    const range = !region && photo.range;
    gestures.tool = chosen.hidden ? tools.look : tool;
    canvas.dataset.tool = chosen.hidden ? "look" : chosen.tool;
    if (gestures.tool !== tools.box || !boxes.includes(viewer.selected)) viewer.selected = null;
    Object.assign(viewer, { review: edits.review, marksAs: chosen.hidden ? "nothing" : chosen.dots && !isReshaping ? "dots" : "boxes" }).redraw();
    fill(name, h("b", photo.place), h("span", `${day(photo.day)} · ${photo.name}`));
    fill(total,
      isMissing ? h("strong.poor", capital(photo.quality)) : h("strong", number(count, 0), h("small", count === 1 ? " aphid" : " aphids", region && " in the region")),
      h("span", isMissing ? "No count until you check it."
        : photo.corrected ? `The model counted ${number(photo.model_count, 0)}.`
        : range && `Likely ${span(range, (end) => number(end, 0))}${photo.record.clusters?.length ? ` · ${many(photo.record.clusters.length, "cluster")}` : ""}`),
      h("span.saved", (edits.canUndo || !edits.isSaved) && edits.status),
    );
    fill(measured, [boardTotal(photo), measuresOf(photo)].filter(Boolean).join(" · "));
    for (const label of photo.labels) if (!chips.has(label)) addChip(label);
    for (const [label, chip] of chips) {
      chip.ariaPressed = Boolean(tool.usesLabel) && label === chosen.label;
      chip.lastChild.textContent = counts.get(label) ?? 0;
    }
    for (const [each, element] of toolButtons) element.ariaPressed = each === chosen.tool;
    Object.assign(dots, { ariaPressed: chosen.dots && !isReshaping, disabled: isReshaping });
    hide.ariaPressed = chosen.hidden;
    undo.disabled = !edits.canUndo;
    redo.disabled = !edits.canRedo;
    Object.assign(checker, { hidden: checked, disabled: !isSeen });
    Object.assign(reopener, { hidden: !checked, disabled: !isSeen });
    teaching.draw();
    const caution = isMissing ? photo.retake : photo.kind === "board" && "On boards, the model's split between aphid and insect is unproven.";
    fill(hint, chosen.hidden ? "The marks are hidden, so a tap changes nothing." : (tool === tools.look && caution) || tool.hint());
    fill(problem, edits.problem && h("p", edits.problem.message));
  }

  async function showTags(answer) {
    const { place, unit, treatment, labels, aphid_labels } = answer ? await get(`/photos/${photo.id}`) : photo;
    Object.assign(photo, { place, unit, treatment });
    edits.learnLabels(labels, aphid_labels);
    // Undo may come from another page.
    signal.aborted ? redraw() : update();
  }

  const showDetails = () => askForTags([photo], showTags, (close) => [
    button(".danger", async () => (await close(), await edits.save(), await deleteRecord(photo, redraw), leave(0)), "Delete photo"),
    h("p.muted", `${photo.width} × ${photo.height} px · model ${photo.model}`, photo.lat != null && ` · ${photo.lat.toFixed(5)}, ${photo.lon.toFixed(5)}`),
  ]);

  update();
  // After a tap on a button, Enter and Space are still the photo's.
  return h(".review", { onclick: (event) => event.detail && !document.querySelector("dialog") && canvas.focus() },
    h("header",
      small("back", isFromCamera ? "Back to the camera" : "Back to the list", () => leave(0)),
      name,
      small("more", "Tags and deleting", showDetails),
      !isFromCamera && small("next", "Next photo", () => leave(1))),
    h(".stage", canvas, problem),
    teaching.questions,
    h("aside",
      total, measured, labels,
      h(".tools", [...toolButtons.values()]),
      hint,
      h(".helps", undo, redo, dots, hide, teaching.actions),
      h(".finish", isFromCamera && button(".large.again", () => leave(0), icon("camera"), "Take another"), checker, reopener),
      button(".quiet.desk", () => showKeys(tools), "Keyboard shortcuts")),
  );
}

function showKeys(tools) {
  dialog("Keyboard shortcuts", table(["Key", "Does"], [...Object.values(tools).map(({ key, title }) => [key.toUpperCase(), title]), ...OTHER_KEYS]));
}
