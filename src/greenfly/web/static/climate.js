// A place's logger files.

import { formData, get, request } from "./api.js";
import { button, field, form, h, select, toast } from "./dom.js";
import { day } from "./format.js";

const DATE_ORDERS = [["", "As the file shows"], ["dmy", "Day, month, year"], ["mdy", "Month, day, year"], ["ymd", "Year, month, day"]];
const DEGREES = [["", "As the file shows"], ["c", "Celsius"], ["f", "Fahrenheit"]];

export async function climateCard(place, heat, redraw) {
  const files = await get("/logger", { place });
  async function send({ file, dates, degrees }) {
    await request("POST", "/logger", formData({ place, file, ...(dates && { dates }), ...(degrees && { degrees }) }));
    redraw();
  }
  async function remove({ id }) {
    await request("DELETE", `/logger/${id}`);
    toast("Removed.", { title: "Undo", run: () => request("POST", `/logger/${id}/restore`).then(redraw) });
    redraw();
  }
  return form(".card", send,
    h("h2", "Climate"),
    h("p.muted", heat || "Add a logger's CSV to plot temperature, humidity, light and CO2 with the counts."),
    h("ul.events", files.map((file) => h("li",
      h("div", h("p", h("b", file.name)), h("p.muted", `${day(file.first)} to ${day(file.last)}`), file.notes.map((note) => h("p.muted", note))),
      button(".quiet", () => remove(file), "Remove")))),
    field("Logger file", h("input", { type: "file", name: "file", accept: ".csv,.txt,.tsv", required: true })),
    field("Order of its dates", select("dates", DATE_ORDERS, "")),
    field("Its degrees", select("degrees", DEGREES, "")),
    h("button", "Add readings"));
}
