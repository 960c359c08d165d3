// The tools of a review. In each, a tap has one meaning, and a drag pans unless the tool draws.

import { toast } from "./dom.js";
import { askForLength, clearScale } from "./scale.js";
import { apart, centreOf, clipped, cornersOf, drawnBox, isInside, isNear, movedBox, outlineOf, widthOf } from "./shapes.js";

// In pixels of the screen.
const FIRST_SIDE = 24;
const LEAST_SIDE = 4;
const LEAST_WIDTH = 8;
const GRIP = 22;
const PATH_STEP = 6;

// `chosen` holds the label in use, and `putDown` returns to looking.
export function toolsFor(edits, viewer, chosen, putDown) {
  const { photo } = edits;
  const inPhoto = (length) => length / viewer.scale;

  function remove(point, reach) {
    const box = edits.boxAt(point, reach);
    if (box) edits.remove(box);
  }

  function relabel(point, reach) {
    const box = edits.boxAt(point, reach);
    if (box) edits.replace(box, [...box.slice(0, 4), chosen.label]);
    else toast(`Nothing is marked there. To mark a missed ${chosen.label}, choose Add.`);
  }

  // `shape` makes the sketch from the pointer's place, and `keep` gets the last one.
  function sketching(shape, keep) {
    let last;
    return { move: (point) => (viewer.sketch = last = shape(point)), end: () => keep(last) };
  }

  function dragBox(start) {
    const old = viewer.selected;
    const gripped = old ? viewer.handles.findIndex((handle) => apart(handle, start) < Math.min(inPhoto(GRIP), apart(centreOf(old), start))) : -1;
    const isMoved = old && gripped < 0 && isNear(start, old, inPhoto(GRIP / 2));
    const shift = ([x, y], [left, top] = [0, 0]) => [left + x - start[0], top + y - start[1]];
    const corners = (point) =>
      isMoved ? movedBox(old, shift(point), photo)
      : gripped < 0 ? drawnBox(start, point, photo)
      : drawnBox(cornersOf(old).at(gripped - 2), shift(point, cornersOf(old)[gripped]), photo);
    const isNew = !isMoved && gripped < 0;
    if (isNew) viewer.selected = null;
    return sketching((point) => ({ box: [...corners(point), isNew ? chosen.label : old[4]] }), ({ box }) => {
      if (!isMoved && Math.min(box[2] - box[0], box[3] - box[1]) < Math.max(inPhoto(LEAST_SIDE), 1)) return toast("That box is too thin. Drag from corner to corner, or zoom in first.");
      // A new box is not selected, or drawing its neighbour would reshape it.
      if (isNew) edits.add(box);
      else edits.replace(old, (viewer.selected = box));
    });
  }

  const dragOutline = (keep) => (start) => {
    const path = [start];
    return sketching((point) => {
      const outline = outlineOf([...path, point], photo);
      if (apart(point, path.at(-1)) > inPhoto(PATH_STEP)) path.push(point);
      return { outline };
    }, ({ outline }) => {
      if (widthOf(outline) < inPhoto(LEAST_WIDTH)) return toast("That holds next to nothing. Drag from corner to corner, or draw all the way around.");
      keep(outline);
      putDown();
    });
  };

  function removePart(point) {
    const parts = edits.review.checked_regions;
    const part = parts.findLast((outline) => isInside(point, outline));
    if (part) edits.change({ checked_regions: parts.filter((other) => other !== part) });
  }

  // Another region may hold ground that nobody has checked.
  const setRegion = (region) => edits.change({ region, checked: false });

  return {
    look: { key: "v", title: "Look", hint: () => "Pinch, scroll or double-tap to zoom. To correct the count, choose a tool." },
    add: {
      key: "a", title: "Add", usesLabel: true, hint: () => `Tap each missed ${chosen.label}, even inside another's box.`,
      tap: (point) => edits.addAt(point, chosen.label, inPhoto(FIRST_SIDE)),
    },
    remove: { key: "x", title: "Remove", hint: () => "Tap the middle of each wrong mark.", tap: remove },
    label: {
      key: "l", title: "Label", usesLabel: true, hint: () => `Tap a marked insect to call it ${chosen.label}. For a missed one, choose Add.`,
      tap: relabel,
    },
    box: {
      key: "e", title: "Box", usesLabel: true, hint: () => "Drag to draw a box. Tap one, then drag it or a corner. Two fingers pan.",
      tap(point, reach) {
        const box = edits.boxAt(point, reach);
        viewer.selected = box === viewer.selected ? null : box;
        viewer.redraw();
      },
      drag: dragBox,
    },
    region: {
      key: "r", title: "Region", hint: () => "Drag corner to corner, or around what to count. Tap to count it all again.",
      tap: () => edits.review.region && setRegion(null),
      drag: dragOutline(setRegion),
    },
    part: {
      key: "p", title: "Part", hint: () => "Drag across or around a part in which all are marked. Tap one to remove it.",
      tap: removePart,
      drag: dragOutline((outline) => edits.change({ checked_regions: [...edits.review.checked_regions, outline] })),
    },
    scale: {
      key: "s", title: "Scale", hint: () => "Drag along a ruler or a board's edge. Tap to clear the scale.",
      tap: () => clearScale(edits),
      drag: (start) => sketching((point) => ({ outline: [start, point].map((end) => clipped(end, photo)) }), ({ outline }) => (askForLength(edits, ...outline), putDown())),
    },
  };
}
