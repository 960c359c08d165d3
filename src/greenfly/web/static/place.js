// One place: its decision, chart, threshold, events and climate.

import { get, request } from "./api.js";
import { address, button, dialog, field, fill, form, h, select, svg, table, toast } from "./dom.js";
import { capital, day, many, number, percent, span, today } from "./format.js";
import { climateCard } from "./climate.js";
import { send } from "./queue.js";
import { followRenaming } from "./tagbar.js";
import { lessonsCard } from "./teaching.js";

const ACTIONS = [["spray", "Sprayed"], ["biocontrol", "Released natural enemies"], ["new board", "Hung a new board"], ["mummy check", "Checked for mummies and dead"]];
const OWN = " own";
const ARROWS = { rising: "↗ Rising", falling: "↘ Falling", "maybe rising": "↗ Maybe rising", "maybe falling": "↘ Maybe falling", level: "→ Level" };
const SHARES = [["winged_share", "Winged"], ["parasitised_share", "Parasitised"]];

export async function placePage({ name = "" }, _, redraw) {
  const width = Math.max(Math.min(innerWidth - (innerWidth < 760 ? 66 : 340), 940), 240);
  const [{ trends, events, settings, heat }, rules, lessons] = await Promise.all([get("/trend", { place: name, width }), get("/rules"), get("/lessons", { place: name })]);
  const unit = trends.find((trend) => !["photo", "board"].includes(trend.kind))?.kind ?? "leaf";
  const hasBoards = trends.some((trend) => trend.kind === "board");
  return [
    h("header.title", h("h1", name), h(".buttons", button("", () => askForName(name), "Rename"), h("a.button", { href: address("photos", { place: name }) }, "Photos"))),
    trends.toSorted((a, b) => (a.kind === "board") - (b.kind === "board")).map(trendCard),
    h(".columns", lessonsCard(name, lessons, redraw), settingsCard(name, settings, rules, unit, hasBoards, redraw), eventsCard(name, events, hasBoards, redraw), await climateCard(name, heat, redraw)),
  ];
}

// Joining cannot be undone, so it takes a second press, after the server has said that the name is taken.
function askForName(place) {
  const [problem, submit] = [h(".results", { role: "alert" }), h("button.primary")];
  let join;
  function offer(isJoining, ...texts) {
    join = isJoining;
    fill(problem, texts.length > 0 && h(join ? ".notice" : ".notice.bad", texts.map((text) => h("p", text))));
    fill(submit, join ? "Join the two" : "Rename");
  }
  async function rename({ to }) {
    const answer = await request("POST", "/places/rename", { place, to, join });
    followRenaming(place, answer.place);
    box.close();
    location.replace(address("place", { name: answer.place }));
  }
  const explain = ({ status, message }) => offer(status === 409, message,
    ...(status === 409 ? ["Joining cannot be undone. Both get the events of either, and its threshold stays if it has one."] : []));
  offer(false);
  const box = dialog(`Rename ${place}`, form("", (values) => rename(values).catch(explain),
    field("New name", h("input", { name: "to", value: place, required: true, maxLength: 120, autocomplete: "off", oninput: () => offer(false) })),
    h("p.muted", "Its counts, events, threshold, lessons, trials and logger files go along."),
    problem, submit));
}

function trendCard(trend) {
  const { action, reason, source } = trend.decision;
  const fact = (title, value, small) => h(".fact", h("span", title), h("strong", value), h("small", small));
  const rate = (value) => number(value, 2);
  return h("section.card.trend",
    h("header", h("h2", capital(trend.kind), " counts", trend.treatment && ` (${trend.treatment})`), h(`span.verdict.${action.split(" ")[0]}`, capital(action))),
    h("p.finding", reason),
    source && h("p.muted.source", `Source: ${source}`),
    trend.questions.map((question) => h("p.notice", question)),
    h(".facts",
      fact("Last mean", number(trend.mean), [trend.measure, span(trend.interval)].filter(Boolean).join(", ")),
      trend.visits.length > 0 && fact("Last counted", trend.age_days ? `${many(trend.age_days, "day")} ago` : "Today", day(trend.visits.at(-1).date)),
      trend.threshold && fact("Threshold", number(trend.threshold, 2), `aphids a ${trend.threshold_unit}`),
      fact("Growth a day", rate(trend.growth_rate), ARROWS[trend.direction] ?? "Too few visits for a trend"),
      fact("Doubling time", number(trend.doubling_days), trend.doubling_days && "days"),
      trend.threshold && fact("Threshold in", number(trend.days_to_threshold, 0), trend.days_to_threshold != null && "days from the last count"),
      trend.kind !== "board" && fact("Aphid-days", number(trend.aphid_days, 0), "since the first count"),
      SHARES.map(([key, title]) => trend[key] && fact(title, percent(trend[key].share), shareNote(trend, trend[key])))),
    trend.chart && h(".chart", svg(trend.chart)),
    trend.notes.map((note) => h("p.muted", note)),
    trend.visits.length > 0 && h("details", { open: trend.kind === "board" }, h("summary", "Every visit"), visitsTable(trend)),
    kindsTable(trend),
  );
}

function shareNote({ visits }, { interval, units }) {
  return [span(interval, percent), units < visits.at(-1).units && `from ${units} of ${visits.at(-1).units} counts`].filter(Boolean).join(", ");
}

function visitsTable({ kind, visits }) {
  const rows = visits.toReversed();
  if (kind !== "board") return table(["Date", "Units", "Mean", "95% interval"], rows.map((each) => [day(each.date), each.units, number(each.mean), span(each.interval)]));
  const columns = { "Aphids": "mean", "All insects": "insects", "New aphids a day": "catch_per_day", "Per 100 cm²": "catch_per_day_per_100_cm2", "New insects a day": "insects_per_day" };
  return table(["Date", ...Object.keys(columns)], rows.map((each) => [day(each.date), ...Object.values(columns).map((key) => number(each[key]))]));
}

// A dash is a kind that nobody looked for on that visit.
function kindsTable({ visits, by_label }) {
  const labels = Object.keys(by_label).filter((label) => visits.some((visit) => visit.by_label[label]?.mean));
  if (labels.every((label) => ["aphid", "insect"].includes(label))) return null;
  const shares = SHARES.filter(([key]) => visits.some((visit) => visit[key]));
  const row = (visit) => [day(visit.date), ...labels.map((label) => number(visit.by_label[label]?.mean)), ...shares.map(([key]) => percent(visit[key]?.share))];
  return h("details.kinds", { open: true }, h("summary", "Mean of each kind"),
    table(["Date", ...labels, ...shares.map(([, title]) => `${title} share`)], visits.toReversed().map(row)));
}

function settingsCard(place, earlier, rules, unit, hasBoards, redraw) {
  const title = (rule) => `${[rule.crop || rule.name, rule.species, rule.stage].filter(Boolean).join(", ")}: ${rule.wording}`;
  const choices = [["", "None"], [OWN, "My own, as for pepper"], ...rules.map((rule) => [rule.name, title(rule)])];
  const rule = select("rule", choices, earlier.rule ?? (earlier.threshold ? OWN : ""));
  const amount = (name, least) => h("input", { type: "number", name, value: earlier[name] ?? "", min: least, step: "any" });
  const own = h(".pair", field("Aphids", amount("threshold", 0.01)),
    field("On each", select("threshold_unit", ["leaf", "plant", "stem"].map((kind) => [kind, kind]), earlier.threshold_unit ?? unit)));
  (rule.onchange = () => (own.querySelector("input").required = !(own.hidden = rule.value !== OWN)))();
  async function save({ rule, threshold, threshold_unit, also_others, ...size }) {
    const chosen = rule === OWN ? { rule: null, threshold, threshold_unit } : { rule: rule || null, threshold: null, threshold_unit: null };
    await request("PUT", "/settings", { ...earlier, ...size, ...chosen, place, earlier, also_others: !!also_others });
    await redraw();
    scrollTo(0, 0);
  }
  return form(".card", save,
    h("h2", "Threshold"),
    h("p.muted", "Only thresholds with a source are listed. For pepper there is none, so ask your adviser."),
    field("Rule", rule), own,
    h("label.tick", h("input", { type: "checkbox", name: "also_others" }), "Also for places that have none"),
    hasBoards && h(".pair", field("Board width, cm", amount("board_width", 1)), field("Height, cm", amount("board_height", 1))),
    h("button", "Save"));
}

function eventsCard(place, events, hasBoards, redraw) {
  const named = ({ action, day: when }) => `${capital(action)} at ${place}, ${day(when)}`;
  async function remove(event) {
    const restore = () => send("POST", `/events/${event.id}/restore`, null, { title: `Restore: ${named(event)}` }).then((answer) => answer && redraw());
    const answer = await send("DELETE", `/events/${event.id}`, null, { title: `Delete: ${named(event)}` });
    toast(answer ? "Deleted." : "It will be deleted once greenfly is in reach.", { title: "Undo", run: restore });
    if (answer) await redraw();
  }
  async function log(values) {
    const answer = await send("POST", "/events", { ...values, place }, { title: named(values), undo: "/events", showsRefusal: true });
    return answer ? redraw() : toast("Logged. It will be sent once greenfly is in reach.");
  }
  return form(".card", log,
    h("h2", "What was done"),
    h("p.muted", "Counts on the same day are taken to come before it."),
    h("ul.events", events.map((event) => h("li", h("span", h("b", capital(event.action)), ` ${event.unit} · ${day(event.day)}`), button(".quiet", () => remove(event), "Delete")))),
    field("What", select("action", ACTIONS, "spray")),
    h(".fields", field("When", h("input", { type: "date", name: "day", value: today(), required: true })), hasBoards && field("Which board", h("input", { name: "unit", placeholder: "All" }))),
    h("button", "Log it"));
}
