// Numbers, dates, kinds and records in words.

export const KINDS = [["leaf", "Leaf"], ["plant", "Plant"], ["stem", "Stem"], ["board", "Board"], ["", "Other"]];

export function number(value, digits = Math.abs(value) < 10 ? 1 : 0) {
  return value == null ? "–" : value.toLocaleString("en", { maximumFractionDigits: digits });
}

export const percent = (value) => (value == null ? "–" : `${number(100 * value, 0)}%`);

export const span = (ends, format = number) => (ends ? `${format(ends[0])} to ${format(ends[1])}` : "");

export function estimate({ value, interval }, format = number) {
  return format(value) + (interval ? ` (${span(interval, format)})` : "");
}

export const day = (iso) => new Date(`${iso.slice(0, 10)}T12:00`).toLocaleDateString("en-GB", { dateStyle: "medium" });

export const today = () => new Date().toLocaleDateString("sv");

export const many = (count, one, more = `${one}s`) => `${number(count, 0)} ${count === 1 ? one : more}`;

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export const tagLine = (record) => [day(record.day), record.kind, record.unit, record.treatment, record.picked && "picked"].filter(Boolean).join(" · ");

export const nameOf = (record) => record.name || (record.count ? "a count by eye" : `a clean ${record.kind || "unit"}`);

export const thumbnailOf = ({ id }) => `/api/photos/${id}/thumbnail`;

// On a board, the total is surer than the aphids' share of it.
export const boardTotal = ({ kind, insects }) => kind === "board" && insects != null && `${many(insects, "insect")} in all`;
