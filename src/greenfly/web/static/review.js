// Checking and correcting one photo.

import { get, request } from "./api.js";
import { button, dialog, fill, form, h, icon, table, toast } from "./dom.js";
import { Edits, isInside } from "./edits.js";
import { capital, day, many, number, span } from "./format.js";
import { address, deletePhoto } from "./photos.js";
import { loadPhoto } from "./saving.js";
import { askForLength, clearScale, measuresOf } from "./scale.js";
import { tagFields, tagsOf } from "./tags.js";
import { Teaching, askForLabel } from "./teaching.js";
import { Viewer, colourOf } from "./viewer.js";

// Each tool's key, title and hint.
const TOOLS = {
  mark: ["a", "Mark", "Tap to add one. Tap a box to remove it."],
  label: ["l", "Label", "Choose a label, then tap a box."],
  region: ["r", "Region", "Draw around what to count. Tap to count it all again."],
  part: ["p", "Part done", "Draw around a part in which all are marked. Tap one to remove it."],
  scale: ["s", "Scale", "Drag along a ruler or a board's edge. Tap to clear the scale."],
};
const OTHER_KEYS = [
  ["1 to 9", "Choose a label"], ["F", "Find more like these"], ["Z, Shift Z", "Undo, redo"], ["H", "Hide or show the boxes"], ["+, -, 0", "Zoom in, out, fit"],
  ["Arrows", "Pan"], ["Enter", "Mark as checked, and go on"], ["N, B", "Next photo, or the one before"], ["Esc", "Back to the list"],
];
const NEIGHBOURS = 500;

export async function reviewPage({ id, ...list }, signal, redraw) {
  const photo = await loadPhoto(id);
  if (!photo.digest) throw new Error("This count has no photo.");
  const neighbours = get("/photos", { ...list, limit: NEIGHBOURS }).then(({ photos }) => photos.filter((each) => each.digest && !each.deleted));
  let tool = "mark";
  let label = "aphid";

  const canvas = h("canvas", { ariaLabel: `${photo.name}, with its boxes` });
  const edits = new Edits(photo, update);
  const viewer = new Viewer(canvas, photo, { onTap, onOutline }, signal);
  const teaching = new Teaching(edits, viewer, update);
  viewer.load(`/api/photos/${photo.id}/picture`).catch((error) => signal.aborted || toast(error.message));

  function onTap(point, reach) {
    const { region, checked_regions } = edits.review;
    if (!viewer.showsBoxes || point[0] < 0 || point[1] < 0 || point[0] > photo.width || point[1] > photo.height) return;
    const box = edits.boxAt(point, reach);
    if (tool === "mark") box ? edits.remove(box) : edits.add(point, label, 24 / viewer.scale);
    if (tool === "label" && box) edits.relabel(box, label);
    if (tool === "region" && region) edits.change({ region: null, checked: false });
    if (tool === "scale") clearScale(edits);
    if (tool === "part") edits.change({ checked_regions: checked_regions.filter((outline) => !isInside(point, outline)) });
  }

  // Another region may hold ground that nobody has checked.
  function onOutline(points) {
    const outline = edits.outline(points);
    if (tool === "scale") askForLength(edits, ...points);
    else edits.change(tool === "region" ? { region: outline, checked: false } : { checked_regions: [...edits.review.checked_regions, outline] });
    choose({ tool: "mark" });
  }

  function choose(choice) {
    ({ tool = tool, label = label } = choice);
    update();
  }

  function useNewLabel(name) {
    choose({ label: name });
    labels.querySelector("[aria-pressed=true]").scrollIntoView({ block: "nearest", inline: "center" });
  }

  async function leave(step) {
    await edits.save();
    const photos = await neighbours;
    const next = step && photos[photos.findIndex((each) => each.id === photo.id) + step];
    location.hash = next ? address("review", { ...list, id: next.id }) : address("photos", list);
  }
  const check = () => (edits.review.checked || edits.change({ checked: true }), leave(1));
  const toggleBoxes = () => ((viewer.showsBoxes = !viewer.showsBoxes), update());

  // A held Enter would mark photo after photo as checked, unseen.
  const keys = {
    ...Object.fromEntries(Object.entries(TOOLS).map(([name, [key]]) => [key, () => choose({ tool: name })])),
    ...Object.fromEntries(Array.from({ length: 9 }, (_, index) => [index + 1, () => choose({ label: photo.labels[index] })])),
    z: (event) => (event.shiftKey ? edits.redo() : edits.undo()),
    f: () => teaching.findMore(), h: toggleBoxes, enter: (event) => event.repeat || check(), n: () => leave(1), b: () => leave(-1), escape: () => leave(0), "?": showKeys,
    "+": () => viewer.zoom(1.5), "=": () => viewer.zoom(1.5), "-": () => viewer.zoom(1 / 1.5), 0: () => viewer.fit(),
    arrowleft: () => viewer.pan(120, 0), arrowright: () => viewer.pan(-120, 0), arrowup: () => viewer.pan(0, 120), arrowdown: () => viewer.pan(0, -120),
  };
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const isTaken = document.querySelector("dialog") || ((event.ctrlKey || event.metaKey || event.altKey) && key !== "z");
    if (isTaken || !keys[key] || (key === "enter" && event.target.matches("button:focus-visible"))) return;
    event.preventDefault();
    keys[key](event);
  }, { signal });

  const [name, total, measured, labels, hint, tools, problem, finish] = [".name", ".total", "p.measured", ".labels", "p.hint", ".tools", ".problem", ".finish"].map((each) => h(each));
  const small = (picture, title, action) => Object.assign(button(".round", action, icon(picture)), { ariaLabel: title, title });
  const toolButton = (picture, title, action, state) => Object.assign(button(".tool", action, icon(picture), title), state);

  function update() {
    const counts = edits.counts();
    const { checked, region } = edits.review;
    const count = photo.aphid_labels.reduce((sum, each) => sum + (counts.get(each) ?? 0), 0);
    const isMissing = photo.quality !== "ok" && !checked;
    const range = !region && photo.range;
    Object.assign(viewer, { review: edits.review, isDrawing: ["region", "part", "scale"].includes(tool), isStraight: tool === "scale" }).redraw();
    fill(name, h("b", photo.place), h("span", `${day(photo.day)} · ${photo.name}`));
    fill(total,
      isMissing ? h("strong.poor", capital(photo.quality)) : h("strong", number(count, 0), h("small", count === 1 ? " aphid" : " aphids", region && " in the region")),
      h("span", isMissing ? `This photo has no count until you check it. ${photo.retake}`
        : photo.corrected ? `The model counted ${number(photo.model_count, 0)}.`
        : range && `Likely ${span(range, (end) => number(end, 0))}${photo.record.clusters?.length ? ` · ${many(photo.record.clusters.length, "cluster")}` : ""}`),
      h("span.saved", (edits.canUndo || !edits.isSaved) && edits.status),
    );
    fill(measured, measuresOf(photo));
    const scrolled = labels.scrollLeft;
    fill(labels, photo.labels.map((each) => {
      const swatch = h("i");
      swatch.style.background = colourOf(each, photo.labels);
      return Object.assign(button(".chip", () => choose({ label: each }), swatch, each, h("b", counts.get(each) ?? 0)), { ariaPressed: each === label });
    }), button(".chip.new", () => askForLabel(edits, useNewLabel), "+ New", h("span.desk", "label"))).scrollLeft = scrolled;
    teaching.draw();
    fill(hint, TOOLS[tool][2], photo.kind === "board" && " On boards, the model's split between aphid and insect is unproven.");
    fill(tools,
      Object.entries(TOOLS).map(([each, [key, title]]) => toolButton(each, title, () => choose({ tool: each }), { ariaPressed: each === tool, title: `Key ${key.toUpperCase()}` })),
      toolButton("eye", "Hide", toggleBoxes, { ariaPressed: !viewer.showsBoxes, title: "Key H" }),
      toolButton("undo", "Undo", () => edits.undo(), { disabled: !edits.canUndo, title: "Key Z" }),
    );
    fill(problem, edits.problem && h("p", edits.problem.message));
    fill(finish, checked
      ? button(".large", () => edits.change({ checked: false }), icon("check"), "Checked. Tap to reopen")
      : button(".primary.large", check, icon("check"), "Mark as checked"));
  }

  async function showDetails() {
    const places = await get("/places");
    const tags = form("", async () => {
      await edits.save();
      const { labels, aphid_labels, ...tagged } = await request("PUT", `/photos/${photo.id}/tags`, { day: photo.day, ...tagsOf(tags), revision: photo.revision });
      Object.assign(photo, tagged);
      edits.learnLabels(labels, aphid_labels);
      box.close();
      update();
    },
      tagFields(photo, places),
      h("p.muted", `${photo.width} × ${photo.height} px · model ${photo.model}`, photo.lat != null && ` · ${photo.lat.toFixed(5)}, ${photo.lon.toFixed(5)}`),
      h(".buttons", h("button.primary", "Save"), button(".danger", async () => (box.close(), await edits.save(), await deletePhoto(photo.id, redraw), leave(0)), "Delete photo")),
    );
    const box = dialog("This photo", tags);
  }

  update();
  return h(".review",
    h("header", small("back", "Back to the list", () => leave(0)), name, small("more", "Tags and deleting", showDetails), small("next", "Next photo", () => leave(1))),
    h(".stage", canvas, problem),
    teaching.questions,
    h("aside", total, measured, labels, tools, hint, teaching.actions, finish, button(".quiet.desk", showKeys, "Keyboard shortcuts")),
  );
}

function showKeys() {
  dialog("Keyboard shortcuts", table(["Key", "Does"], [...Object.values(TOOLS).map(([key, title]) => [key.toUpperCase(), title]), ...OTHER_KEYS]));
}
