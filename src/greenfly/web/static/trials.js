// Trials: setting them up, and how well each treatment did.

import { get, request } from "./api.js";
import { button, dialog, field, fill, form, h, table, toast } from "./dom.js";
import { day, many, number, percent, span } from "./format.js";

export async function trialsPage(_, __, redraw) {
  const { trials, results, treatments } = await get("/trials");
  const edit = (setup) => setupDialog(setup, treatments, redraw);
  const stored = (setup) => trialCard(setup, results.filter(({ id }) => id === setup.id), edit);
  return [
    h("header.title", h("h1", "Trials"), button(".primary", () => edit({ plots: {} }), "New trial")),
    !trials.length && !results.length && h("p.empty", "A trial compares treated places with a control. Count them before and after the treatment, and set it up here."),
    trials.map(stored),
    results.filter(({ id }) => !id).map((result) => trialCard(draft(result), [result], edit)),
  ];
}

// Counts that name their treatments are a trial before anyone has set it up.
const draft = ({ name, control, treated, plots }) => ({ name, control, treated, plots: Object.fromEntries(plots.map(({ place }) => [place, ""])) });

function trialCard(setup, results, edit) {
  return h("section.card.trial",
    h("header", h("h2", setup.name), button("", () => edit(setup), setup.id ? "Change" : "Set up")),
    !results.length && h("p.notice", "None of its places has a count of leaves, plants or stems with a treatment in its days."),
    results.map(({ kind, control, treated, plots, efficacy, means, notes }) => [
      h("p.muted", `${many(plots.length, "plot")}, in aphids a ${kind}.`, control && ` Control: ${control}.`, treated && ` Treated on ${day(treated)}.`),
      efficacy.length > 0 && h(".facts", efficacy.map(effect)),
      notes.map((note, index) => h(control || index ? "p.muted" : "p.notice", note)),
      h("details", { open: !efficacy.length }, h("summary", "Each treatment's means"),
        table(["Treatment", "Date", "Mean", "95% interval", "Plots"], means.map((each) => [each.treatment, day(each.date), number(each.mean), span(each.interval), each.plots]))),
    ]));
}

function effect({ treatment, control, after, efficacy, treated_means, control_means }) {
  const course = (name, means) => h("small", `${name}: ${means.filter((mean) => mean != null).map((mean) => number(mean)).join(" → ")}`);
  return h(".fact", h("span", `Efficacy of ${treatment}, ${day(after)}`), h("strong", percent(efficacy.value)),
    efficacy.interval && h("small", `95% interval: ${span(efficacy.interval, percent)}`), course(treatment, treated_means), course(control, control_means));
}

function setupDialog(setup, treatments, redraw) {
  const rows = [...new Set([...Object.keys(treatments), ...Object.keys(setup.plots)])].map((place) => {
    const tags = Object.hasOwn(treatments, place) ? treatments[place] : [];
    const tick = h("input", { type: "checkbox", checked: Object.hasOwn(setup.plots, place) });
    const text = h("input", { value: tick.checked ? setup.plots[place] : "", placeholder: tags.join(", ") || "Treatment", maxLength: 120, ariaLabel: `Treatment of ${place}` });
    return { place, tags, tick, text };
  });
  const control = h("select", { name: "control", required: true });
  function offerControls() {
    const [chosen, ticked] = [control.value || setup.control, rows.filter(({ tick }) => tick.checked)];
    const names = new Set(ticked.flatMap(({ tags, text }) => text.value.trim() || tags));
    fill(control, h("option", { value: "" }, "Choose"), [...names].map((name) => h("option", { value: name, selected: name === chosen }, name)));
    for (const { tags, tick, text } of rows) Object.assign(text, { disabled: !tick.checked, required: !tags.length });
  }
  async function save({ name, control, treated, first, last }) {
    const plots = Object.fromEntries(rows.filter(({ tick }) => tick.checked).map(({ place, text }) => [place, text.value]));
    const trial = { name, control, plots, treated: treated || null, first: first || null, last: last || null };
    await (setup.id ? request("PUT", `/trials/${setup.id}`, { ...trial, revision: setup.revision }) : request("POST", "/trials", trial));
    box.close();
    redraw();
  }
  async function remove() {
    await request("DELETE", `/trials/${setup.id}`);
    box.close();
    toast("Deleted. Its counts are kept.", { title: "Undo", run: () => request("POST", `/trials/${setup.id}/restore`).then(redraw) });
    redraw();
  }
  const when = (title, name) => field(title, h("input", { type: "date", name, value: setup[name] ?? "" }));
  const problem = h("p.notice.bad", { hidden: true });
  const box = dialog(setup.id ? "Change the trial" : "Set up a trial", form("", (values) => save(values).catch((error) => (fill(problem, error.message).hidden = false)),
    field("Name", h("input", { name: "name", value: setup.name ?? "", required: true, maxLength: 120 })),
    h("fieldset.field", { oninput: offerControls }, h("legend", "Its places, and the treatment of each"),
      rows.map(({ place, tick, text }) => h(".pair", h("label.tick", tick, place), text))),
    h(".pair", field("Control", control), when("Treated on", "treated")),
    h(".pair", when("Counts from, if not all", "first"), when("Until", "last")),
    problem,
    h(".buttons", h("button.primary", "Save"), setup.id && button(".quiet.danger", remove, "Delete"))));
  offerControls();
}
