// Points, boxes and outlines, in pixels of the photo.

const MOST_CORNERS = 2000;
// Two sides of a square are 1.41 times its diagonal, and half a circle is 1.57 times.
const MOST_DETOUR = 1.5;

export const apart = ([x1, y1], [x2, y2]) => Math.hypot(x2 - x1, y2 - y1);
export const centreOf = ([x1, y1, x2, y2]) => [(x1 + x2) / 2, (y1 + y2) / 2];
export const cornersOf = ([x1, y1, x2, y2]) => [[x1, y1], [x2, y1], [x2, y2], [x1, y2]];
export const isNear = ([x, y], [x1, y1, x2, y2], reach) => x > x1 - reach && x < x2 + reach && y > y1 - reach && y < y2 + reach;
export const between = (value, least, most) => Math.min(Math.max(value, least), most);

const rounded = (value) => Math.round(value * 100) / 100;
const hull = ([x1, y1], [x2, y2]) => [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
const lengthOf = (path) => path.slice(1).reduce((sum, point, index) => sum + apart(point, path[index]), 0);

export const clipped = ([x, y], { width, height }) => [between(rounded(x), 0, width), between(rounded(y), 0, height)];

export function isInside([x, y], outline) {
  let inside = false;
  outline.forEach(([x1, y1], index) => {
    const [x2, y2] = outline.at(index - 1);
    if (y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1)) inside = !inside;
  });
  return inside;
}

export function nearestFirst(boxes, point) {
  return boxes.map((box) => [apart(centreOf(box), point), box]).sort((a, b) => a[0] - b[0]).map((pair) => pair[1]);
}

// An exact square stands for a tap, whose size means nothing. So at the photo's edge it shrinks, and is not cut.
export function tappedBox(point, side, { width, height }) {
  const [x, y] = [between(rounded(point[0]), 1, width - 1), between(rounded(point[1]), 1, height - 1)];
  const reach = rounded(Math.min(Math.max(side / 2, 1), x, y, width - x, height - y));
  return [x - reach, y - reach, x + reach, y + reach].map(rounded);
}

// Never an exact square, so that its size is believed.
export function drawnBox(one, other, photo) {
  const [x1, y1, x2, y2] = hull(clipped(one, photo), clipped(other, photo));
  return [x1, y1, Math.abs(x2 - x1 - (y2 - y1)) < 0.02 ? rounded(x2 - 0.05) : x2, y2];
}

// It stops at the photo's edge, and keeps its size.
export function movedBox([x1, y1, x2, y2], [across, down], { width, height }) {
  const [x, y] = [rounded(between(across, -x1, width - x2)), rounded(between(down, -y1, height - y2))];
  return [...clipped([x1 + x, y1 + y], { width, height }), ...clipped([x2 + x, y2 + y], { width, height })];
}

// A path that goes around something is its outline. One that goes from corner to corner means the rectangle.
export function outlineOf(path, photo) {
  const [first, last] = [path[0], path.at(-1)];
  const step = Math.ceil(path.length / MOST_CORNERS);
  const isDiagonal = lengthOf(path) <= MOST_DETOUR * apart(first, last);
  return (isDiagonal ? cornersOf(hull(first, last)) : path.filter((_, index) => index % step === 0)).map((point) => clipped(point, photo));
}

// Twice the area over the perimeter, which is a strip's width.
export function widthOf(outline) {
  const twiceArea = outline.reduce((sum, [x, y], index) => sum + x * outline.at(index - 1)[1] - y * outline.at(index - 1)[0], 0);
  return Math.abs(twiceArea) / lengthOf([...outline, outline[0]]) || 0;
}
