// What fingers, a mouse and keys do on a photo: tap, double tap, drag, pan and pinch.

import { apart } from "./shapes.js";

// A tap waits this long for a second, so that a double tap changes nothing.
const DOUBLE_MS = 350;
// In pixels of the screen: how far a tap may slip, a second may lie from it, and either may miss its box.
const FINGER = { slip: 9, double: 28, reach: 12 };
const MOUSE = { slip: 4, double: 6, reach: 4 };
const KEY_STEP = 4;
const HELD_KEY_STEP = 16;

// The `tool` may have `tap(point, reach)`, and `drag(point)`, which gives `{ move(point), end() }`. Points are the photo's.
export class Gestures {
  tool = {};
  #pointers = new Map();
  #press = null;
  #drag = null;
  #lastTap = null;

  constructor(viewer, signal) {
    this.viewer = viewer;
    const { canvas } = viewer;
    const listen = (target, name, handle, options) => target.addEventListener(name, handle, { signal, ...options });
    listen(canvas, "pointerdown", (event) => this.#down(event));
    listen(window, "pointermove", (event) => this.#move(event));
    for (const name of ["pointerup", "pointercancel"]) listen(window, name, (event) => this.#up(event));
    // Or the browser takes a quick drag for a fling, and spends the next tap on a button on stopping it.
    for (const name of ["touchstart", "contextmenu"]) listen(canvas, name, (event) => event.preventDefault(), { passive: false });
    listen(canvas, "wheel", (event) => {
      event.preventDefault();
      viewer.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : event.ctrlKey ? 0.01 : 0.002)), this.#place(event));
    }, { passive: false });
    listen(window, "keyup", (event) => event.key === "Shift" && !this.#pointers.size && this.#endDrag(true));
    // A waiting tap comes before whatever the user does next.
    for (const name of ["pointerdown", "click"]) listen(window, name, (event) => event.target === canvas || this.#settle(), { capture: true });
    for (const name of ["keydown", "beforeunload", "pagehide", "visibilitychange"]) listen(window, name, () => this.#settle(), { capture: true });
    signal.addEventListener("abort", () => this.#settle());
  }

  // The arrows move a cross in the pointer's stead, and drag with Shift.
  step([across, down], { shiftKey, repeat }) {
    const { viewer } = this;
    const from = viewer.cross ?? viewer.middle;
    const length = (repeat ? HELD_KEY_STEP : KEY_STEP) / viewer.scale;
    if (shiftKey) this.#drag ??= this.tool.drag?.(from);
    viewer.pointAt([from[0] + across * length, from[1] + down * length]);
    viewer.canvas.focus();
    this.#drag?.move(viewer.cross);
  }

  tapAtCross() {
    const { viewer } = this;
    if (viewer.cross) this.tool.tap?.(viewer.cross, MOUSE.reach / viewer.scale);
    else viewer.pointAt(viewer.middle);
  }

  #place({ clientX, clientY }) {
    const { left, top } = this.viewer.canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #down(event) {
    const start = this.#place(event);
    const limits = event.pointerType === "mouse" ? MOUSE : FINGER;
    if (event.isPrimary) this.#pointers.clear(); // A release can go astray, as under a system menu.
    this.#pointers.set(event.pointerId, start);
    this.#endDrag(false);
    this.viewer.cross = null;
    // A second finger, or another button, only moves the view.
    const isPlain = this.#pointers.size === 1 && !event.button;
    const isRepeat = isPlain && this.#lastTap !== null && apart(start, this.#lastTap.start) < limits.double;
    if (isRepeat) clearTimeout(this.#lastTap.timer);
    else this.#settle();
    this.#press = isPlain ? { start, limits, isRepeat } : null;
  }

  #move(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    const { viewer } = this;
    const now = this.#place(event);
    if (this.#press) {
      const { start, limits, isRepeat } = this.#press;
      if (apart(now, start) < (isRepeat ? limits.double : limits.slip)) return;
      this.#press = null;
      this.#settle();
      this.#drag = this.tool.drag?.(viewer.inPhoto(start));
    }
    this.#pointers.set(event.pointerId, now);
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) viewer.pinch(other, before, now);
    else if (this.#drag) this.#drag.move(viewer.inPhoto(now));
    else viewer.pan(now[0] - before[0], now[1] - before[1]);
    viewer.redraw();
  }

  #up(event) {
    if (!this.#pointers.delete(event.pointerId)) return;
    const isMeant = event.type === "pointerup";
    const press = this.#press;
    this.#press = null;
    if (press && isMeant) this.#tap(press);
    else this.#settle();
    this.#endDrag(isMeant);
  }

  #tap({ start, limits, isRepeat }) {
    const { viewer, tool } = this;
    const [point, reach] = [viewer.inPhoto(start), limits.reach / viewer.scale];
    if (isRepeat && this.#lastTap?.act) viewer.zoomStep(start);
    const act = isRepeat ? null : () => viewer.holds(point) && tool.tap?.(point, reach);
    this.#lastTap = { start, act, timer: setTimeout(() => this.#settle(), DOUBLE_MS) };
    viewer.tapped = act && tool.tap ? point : null;
  }

  #settle() {
    if (!this.#lastTap) return;
    const { timer, act } = this.#lastTap;
    clearTimeout(timer);
    this.#lastTap = this.viewer.tapped = null;
    act?.();
    this.viewer.redraw();
  }

  #endDrag(isMeant) {
    const drag = this.#drag;
    this.#drag = this.viewer.sketch = null;
    if (isMeant) drag?.end();
    this.viewer.redraw();
  }
}
