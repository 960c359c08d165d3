// A place's audits, newest first: the one in hand, and those before it.

import { request } from "./api.js";
import { field, form, h, select } from "./dom.js";
import { day, estimate, many, number, percent } from "./format.js";

const SIZES = ["20", "50", "100"].map((size) => [size, `${size} photos`]);

export function auditCards(audits, place, redraw) {
  const problem = h("p.notice.bad", { hidden: true });
  const draw = ({ photos }) =>
    request("POST", "/audit", { photos, place }).then(redraw, (error) => Object.assign(problem, { hidden: false, textContent: error.message }));
  const drawing = form(".results", draw, h(".buttons.level", field("Sample", select("photos", SIZES, "20")), h("button.primary", "Draw a sample")), problem);
  const [last, ...earlier] = audits;
  if (!last) {
    return h("section.card.audit", h("h2", "An error that you can publish"),
      h("p.muted", `Check every photo of a random sample from ${place || "all places"}. Nobody chose them, so they show the model's error fairly.`), drawing);
  }
  return [
    h("section.card.audit", summary(last), h("details", h("summary", "Start another audit"), h("p.muted", "This one is kept."), drawing)),
    earlier.length > 0 && h("section.card", h("details", h("summary", many(earlier.length, "earlier audit")), h(".results", earlier.map(summary)))),
  ];
}

function summary(audit) {
  const { number: id, photos, checked, finished, changed_since: changed } = audit;
  const leftOut = Object.entries(audit.left_out).map(([reason, count]) => `${number(count, 0)} ${reason}`);
  const link = (path, name, title) => h("a.button", { href: `/api/audits/${id}${path}`, download: `audit-${id}.${name}` }, title);
  return [
    h("h2", `Audit ${id} of ${audit.place ?? "all places"} `, h("small", finished ? `finished on ${day(finished)}` : `${checked} of ${photos} checked`)),
    finished ? h("p.finding", finding(audit)) : h("progress", { max: photos, value: checked }),
    h("p.muted",
      audit.drawn && `${many(audit.size, "photo")} drawn at random from ${number(audit.pool, 0)} on ${day(audit.drawn)}. `,
      leftOut.length > 0 && `Left out: ${leftOut.join("; ")}. `,
      changed > 0 && `${many(changed, "photo")} changed or deleted since; the audit keeps its counts. `,
      finished ? "Its checks began from the model's boxes, which favours the model." : "Look for missed aphids too. The figures come with the last photo."),
    finished && h(".buttons", link("/counts.csv", "csv", "Counts as CSV"), link("", "json", "Figures as JSON")),
  ];
}

function finding({ photos, model, errors, counted, true: found }) {
  if (!errors) return `Too few photos for a figure: ${photos}. Start another audit.`;
  const { mae, count_error: error, bias } = errors;
  const totals = `On ${many(photos, "photo")}, model ${model} counted ${many(counted, "aphid")}, and you ${number(found, 0)}. `;
  // The chance of no miss in n photos is 5% at this share.
  if (mae.value === 0) return `${totals}Every count was right, yet up to ${percent(1 - 0.05 ** (1 / photos))} of other photos may be miscounted (95% bound).`;
  return `${totals}It was off by ${estimate(mae, (value) => number(value, 2))} aphids a photo. ` +
    (error.value == null ? "Too few photos hold aphids for a percentage." : `Its count error was ${estimate(error, percent)} and its bias ${estimate(bias, percent)}.`) +
    (mae.interval ? " In brackets: 95% intervals." : "");
}
