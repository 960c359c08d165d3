// Every place at a glance, and the efficacy of treatments.

import { get } from "./api.js";
import { h, table } from "./dom.js";
import { capital, day, estimate, number, percent } from "./format.js";
import { address } from "./photos.js";

const URGENCY = ["treat", "check first", "sample more", "set a threshold", "wait"];
const ARROWS = { rising: "↗ Rising", falling: "↘ Falling", "maybe rising": "↗ Maybe rising", "maybe falling": "↘ Maybe falling", level: "→ Level" };

export const SHARES = [["winged_share", "Winged"], ["parasitised_share", "Parasitised"]];

export const verdict = ({ action }) => h(`span.verdict.${action.split(" ")[0]}`, capital(action));

export const direction = (trend) => ARROWS[trend.direction] ?? "Too few visits for a trend";

export async function trendsPage() {
  const { places, efficacy } = await get("/trends");
  places.sort((a, b) => URGENCY.indexOf(a.decision.action) - URGENCY.indexOf(b.decision.action));
  const share = (each) => estimate(each, percent);
  return [
    h("header.title", h("h1", "Trends")),
    !places.length && h("p.empty", "Count some photos with a place and a kind, and their trend appears here."),
    h(".places", places.map((trend) =>
      h("a.card", { href: address("place", { name: trend.place }) },
        h("header", h("h2", trend.place, trend.treatment && ` (${trend.treatment})`), verdict(trend.decision)),
        h("p.figure", h("strong", number(trend.mean)), ` ${trend.measure}`),
        h("p", direction(trend), trend.direction === "rising" && `, doubling in ${number(trend.doubling_days)} days`),
        SHARES.map(([key, title]) => trend[key] && h("p", `${title}: ${percent(trend[key].share)}`)),
        trend.date && h("p.muted", `Last counted ${day(trend.date)}`),
        trend.questions.length > 0 && h("p.question", "A board's total fell."),
      ))),
    efficacy.length > 0 && h("section.card", h("h2", "Efficacy"),
      table(["Treatment", "Before", "After", "Henderson-Tilton", "Abbott"],
        efficacy.map((trial) => [trial.treatment, trial.before ? day(trial.before) : "–", day(trial.after), share(trial.henderson_tilton), share(trial.abbott)])),
      h("p.muted", "Against the control, with 95% intervals. Abbott's formula assumes equal numbers at the start. ", [...new Set(efficacy.map((trial) => trial.note))].join(" "))),
  ];
}
