// Learning from corrections, and choosing the model that counts.

import { get, request } from "./api.js";
import { button, field, form, h, select, table } from "./dom.js";
import { capital, day, estimate, many, number, percent } from "./format.js";

const LENGTHS = [["2", "2 minutes"], ["10", "10 minutes"], ["30", "30 minutes"]];

export async function modelPage(_, signal, redraw) {
  const state = await get("/models");
  const { task, checked_photos: checked, photos_needed: needed, counted_by_others: others } = state;
  const isBusy = task?.state === "running";
  const act = (method, path, content) => request(method, `/models${path}`, content).then(redraw);
  if (isBusy) setTimeout(() => signal.aborted || redraw(), 1000);

  const choice = (id, title) => (id === state.active ? h("span.verdict.wait", "In use") : button("", () => act("PUT", "/active", { model: id }), title));
  return [
    h("header.title", h("h1", "Model")),
    isBusy && h("section.card", h("header", h("h2", `${capital(task.name)}…`), button("", () => act("POST", "/stop"), "Stop")),
      h("progress", { value: task.progress }), h("p.muted", "You can go on counting and reviewing meanwhile.")),
    task?.state === "failed" && h("p.notice.bad", `${capital(task.name)} failed. ${task.message}`),
    task?.state === "done" && task.message && h("p.notice", task.message.replaceAll("`", "")),
    !isBusy && others > 0 && h("section.notice",
      h("p", `Another model counted ${many(others, "photo")}, so their trends restart. A recount keeps all your corrections.`),
      button(".primary", () => act("POST", "/recount"), "Count them again")),
    !isBusy && form(".card", ({ minutes }) => act("POST", "/learn", { minutes }),
      h("h2", "Teach it your own photos"),
      h("p.muted", "It learns from the photos and parts that you have marked as checked. Some are held back, and a new model is offered only if it clearly does better on those. Nothing changes until you switch."),
      h("p", checked < needed ? `${checked} of the ${needed} photos that it needs are checked. ` : `${checked} photos are checked. About fifty work well. `,
        h("a", { href: "#/photos?view=uncertain" }, "Check the least certain")),
      h(".buttons.level", field("Time", select("minutes", LENGTHS, "10")), h("button.primary", { disabled: checked < needed }, "Learn from my corrections"))),
    state.learned.map(({ id, made, comparison }) =>
      h("section.card", h("header", h("h2", `Learned on ${day(made)} `, h("small", id)), choice(id, "Use this model")),
        comparisonOf(comparison), h("a", { href: `/api/models/${id}/file` }, "Download the model"))),
    h("section.card", h("header", h("h2", "The bundled model ", h("small", state.bundled)), choice(state.bundled, "Go back to it")),
      h("p.muted", "It learned from sorghum aphids, close-ups of many species, sticky boards and clean pepper leaves.")),
  ];
}

// Only a gain whose whole interval lies on one side of 0 is more than chance.
function judged(gain) {
  const [low, high] = gain?.interval ?? [0, 0];
  return low > 0 ? "better" : high < 0 ? "worse" : "not clearly better or worse";
}

function comparisonOf({ photos, old, new: fresh, gain, added = [], notes = [] }) {
  const ap = (value) => number(value, 2);
  const row = (title, each) => [title, `${each.counted} of ${each.true}`, estimate(each.mae), estimate(each.bias, percent), estimate(each.ap50, ap)];
  return [
    old && gain && h("p.finding", `Against the one before, it is ${judged(gain.mae)} at counting, and ${judged(gain.ap50)} at finding.`),
    added.length > 0 && h("p.finding", `It also knows ${added.join(", ")}.`),
    table(["", "Counted", "Error a photo", "Bias", "AP50"], [
      old && row("Before", old),
      row("This one", fresh),
      old && gain && ["Gain", "", estimate(gain.mae), "", estimate(gain.ap50, ap)],
    ].filter(Boolean)),
    h("p.muted", `On ${many(photos, "picture")} that neither learned from, with 95% intervals. Boxes that you left as they were favour the model that drew them. `,
      notes.join(" ").replaceAll("`", "")),
  ];
}
