// The grower's page, as the server writes it, and the efficacy of treatments.

import { get } from "./api.js";
import { button, h, html, table } from "./dom.js";
import { day, estimate, percent } from "./format.js";

export async function trendsPage() {
  const { front_page, efficacy } = await get("/trends");
  const share = (each) => estimate(each, percent);
  return [
    h("header.title", h("h1", "Aphids: what to do"), front_page && button("", () => print(), "Print")),
    front_page ? h(".card", html(front_page)) : h("p.empty", "Count some photos with a place and a kind, and the advice appears here."),
    efficacy.length > 0 && h("section.card", h("h2", "Efficacy"),
      table(["Treatment", "Before", "After", "Henderson-Tilton", "Abbott"],
        efficacy.map((trial) => [trial.treatment, trial.before ? day(trial.before) : "–", day(trial.after), share(trial.henderson_tilton), share(trial.abbott)])),
      h("p.muted", "Against the control, with 95% intervals. Abbott's formula assumes equal numbers at the start. ", [...new Set(efficacy.map((trial) => trial.note))].join(" "))),
  ];
}
