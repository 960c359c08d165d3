// A photo's scale, from a line of known length, and what it measures.

import { dialog, field, form, h, toast } from "./dom.js";
import { send } from "./queue.js";

const SHORTEST = 20; // pixels, below which the ends' error is too large a share

const rounded = (value) => value.toLocaleString(undefined, { maximumSignificantDigits: 3 });

export function askForLength(edits, [x1, y1], [x2, y2]) {
  const pixels = Math.hypot(x2 - x1, y2 - y1);
  if (pixels < SHORTEST) return toast("That line is too short to measure by. Draw a longer one.");
  const length = h("input", { name: "mm", type: "number", min: 0.01, step: "any", required: true, autofocus: true });
  const box = dialog("How long is that line?", form("", ({ mm }) => setScale(edits, pixels / mm).then(() => box.close()),
    field("Length in millimetres", length),
    h(".buttons", h("button.primary", "Set the scale"))));
}

export function clearScale(edits) {
  const { px_per_mm } = edits.photo;
  if (px_per_mm) setScale(edits, null).then(() => toast("This photo has no scale now.", { title: "Undo", run: () => setScale(edits, px_per_mm) }));
}

async function setScale(edits, px_per_mm) {
  const { id, name } = edits.photo;
  const answer = await send("PUT", `/photos/${id}/scale`, { px_per_mm }, { title: `The scale of ${name}`, photo: id, showsRefusal: true });
  Object.assign(edits.photo, { px_per_mm, measures: answer?.measures ?? {} });
  edits.onChange();
}

export function measuresOf({ px_per_mm, measures: { area_cm2, aphid_per_cm2, mean_length_mm } }) {
  if (!px_per_mm || area_cm2 == null) return null;
  const area = `${rounded(area_cm2)} cm²`;
  return [aphid_per_cm2 == null ? area : `${rounded(aphid_per_cm2)} per cm² on ${area}`, mean_length_mm && `mean length ${rounded(mean_length_mm)} mm`].filter(Boolean).join(" · ");
}
