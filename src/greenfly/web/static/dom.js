// Building pages. Text is only ever added as text.

export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const hasOptions = parts[0]?.constructor === Object;
  const options = hasOptions ? parts.shift() : {};
  fill(element, ...parts);
  for (const [name, value] of Object.entries(options)) {
    if (name.includes("-") || ["list", "capture"].includes(name)) element.setAttribute(name, value);
    else element[name] = value;
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter((child) => child || child === 0));
  return element;
}

// Only for markup that greenfly itself wrote, in which users' text is escaped.
export function svg(markup) {
  return new DOMParser().parseFromString(markup, "image/svg+xml").documentElement;
}

// Likewise.
export function html(markup) {
  return new DOMParser().parseFromString(markup, "text/html").body.firstElementChild;
}

const ICONS = {
  camera: "M4 8h3l2-3h6l2 3h3v11H4zM12 16.5a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7z",
  photos: "M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z",
  trend: "M4 4v16h16M7 15l4-4 3 2 6-7",
  model: "M12 3l2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z",
  flask: "M9 3h6M10 3v6l-5 9a2 2 0 0 0 2 3h10a2 2 0 0 0 2-3l-5-9V3M7 15h10",
  folder: "M3 6h6l2 2h10v11H3z",
  back: "M15 5l-7 7 7 7",
  next: "M9 5l7 7-7 7",
  look: "M10.5 17a6.5 6.5 0 1 0 0-13 6.5 6.5 0 0 0 0 13zM15.5 15.5L21 21",
  add: "M12 4v16M4 12h16",
  remove: "M5 5l14 14M19 5L5 19",
  box: "M3 3h4v4H3zM17 17h4v4h-4zM7 5h12v12M5 7v12h12",
  dots: "M6 7h.01M16 5h.01M12 12h.01M19 15h.01M7 18h.01",
  redo: "M15 5l5 5-5 5M20 10H10a5 5 0 0 0 0 10h3",
  label: "M4 4h8l8 8-8 8-8-8zM8.5 8.5h.01",
  region: "M6 8l6-4 8 5-2 9-9 2-5-6z",
  part: "M6 8l6-4 8 5-2 9-9 2-5-6zM9 12l2.5 2.5L16 10",
  scale: "M3 9h18v7H3zM7.5 9v3M12 9v4M16.5 9v3",
  undo: "M9 5L4 10l5 5M4 10h10a5 5 0 0 1 0 10h-3",
  eye: "M2 12s4-7 10-7 10 7 10 7-4 7-10 7-10-7-10-7zM12 15a3 3 0 1 0 0-6 3 3 0 0 0 0 6z",
  check: "M5 12.5l4.5 4.5L19 7",
  cross: "M6 6l12 12M18 6L6 18",
  more: "M5 12h.01M12 12h.01M19 12h.01",
};

export function icon(name) {
  return svg(`<svg xmlns="http://www.w3.org/2000/svg" class="icon ${name}" viewBox="0 0 24 24" aria-hidden="true"><path d="${ICONS[name]}"/></svg>`);
}

const DOUBLE_TAP_MS = 500;
const LONGEST_SHIELD_MS = 4000;
const busy = new WeakSet();

// An action that returns a promise is done once, however often it is tapped before that settles. For a moment longer
// its spot takes no taps, since the next card's or page's button may have come to lie there.
function once(control, action) {
  if (busy.has(control)) return;
  const { left, top, width, height } = control.getBoundingClientRect();
  const work = action();
  if (!(work instanceof Promise)) return;
  const shields = [document.body, ...document.querySelectorAll("dialog")].map((layer) => layer.appendChild(h(".shield")));
  for (const { style } of shields) Object.assign(style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
  const lift = () => shields.forEach((shield) => shield.remove());
  busy.add(control);
  setTimeout(lift, LONGEST_SHIELD_MS);
  work.finally(() => setTimeout(() => (busy.delete(control), lift()), DOUBLE_TAP_MS));
}

export function button(selector, action, ...content) {
  return h(`button${selector}`, { type: "button", onclick: (event) => once(event.currentTarget, () => action(event)) }, ...content);
}

export const address = (page, query) => `#/${page}?${new URLSearchParams(query)}`;

export const field = (title, control) => h("label.field", h("span", title), control);

export function select(name, options, value) {
  return h("select", { name, value }, options.map(([key, text]) => h("option", { value: key }, text)));
}

export function form(selector, submit, ...content) {
  const element = h(`form${selector}`, ...content);
  element.onsubmit = (event) => {
    event.preventDefault();
    once(event.submitter ?? element, () => submit(Object.fromEntries(new FormData(element))));
  };
  return element;
}

export function table(heading, rows) {
  const size = (text) => (["", "–"].includes(text) ? "none" : text.length < 12 ? "short" : text.length < 40 ? "long" : "prose");
  const cell = (content, column) => h(`td.${size(String(content ?? ""))}`, { "data-column": heading[column] }, content);
  return h(".table", h("table", h("tr", heading.map((title) => h("th", title))), rows.map((row) => h("tr", row.map(cell)))));
}

export function toast(text, action) {
  const act = () => (note.remove(), action.run());
  const note = h(".toast", h("span", text), action && button("", act, action.title));
  document.querySelector("#toasts").replaceChildren(note);
  setTimeout(() => note.remove(), 9000);
}

export function dialog(title, ...content) {
  const box = h("dialog", h("header", h("h2", title), button(".quiet", () => box.close(), "Close")), ...content);
  box.onclose = () => box.remove();
  document.body.append(box);
  box.showModal();
  return box;
}
