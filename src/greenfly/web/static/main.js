// The pages, by the address after the #.

import { countPage } from "./count.js";
import { button, fill, h, icon, toast } from "./dom.js";
import { modelPage } from "./model.js";
import { photosPage } from "./photos.js";
import { placePage } from "./place.js";
import { reviewPage } from "./review.js";
import { trendsPage } from "./trends.js";
import { trialsPage } from "./trials.js";
import { waitingBar } from "./waiting.js";

const PAGES = { count: countPage, photos: photosPage, review: reviewPage, trends: trendsPage, place: placePage, trials: trialsPage, model: modelPage };
const TABS = [["count", "camera", "Count"], ["photos", "photos", "Photos"], ["trends", "trend", "Trends"], ["trials", "flask", "Trials"], ["model", "model", "Model"]];
const PARENTS = { review: "photos", place: "trends" };

const links = TABS.map(([page, picture, title]) => h("a.tab", { href: `#/${page}` }, icon(picture), title));
document.querySelector("nav").append(...links);
const waiting = waitingBar();
document.querySelector("main").after(waiting);

const RETRY_MS = 3000;
let visit;

// A page gets its query, a signal that ends with the visit, and a way to draw itself again.
async function show() {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const [path, query] = location.hash.slice(2).split("?");
  const page = Object.hasOwn(PAGES, path) ? path : "count";
  links.forEach((link, index) => (link.ariaCurrent = TABS[index][0] === (PARENTS[page] ?? page) ? "page" : null));
  const content = await PAGES[page](Object.fromEntries(new URLSearchParams(query)), signal, show).catch((error) => {
    if (error.isPassing) setTimeout(() => signal.aborted || show(), RETRY_MS);
    return h(".empty", h("h2", "This page cannot be shown"), h("p", error.message, error.isPassing && " It keeps trying, and you can go on under Count."), button("", show, "Try again"));
  });
  if (signal.aborted) return;
  document.body.dataset.page = content.className === "empty" ? "none" : page;
  fill(document.querySelector("main"), content);
  // Afloat, it would cover a part of the photo under review.
  (document.querySelector(".review .name") ?? document.querySelector("main")).after(waiting);
}

addEventListener("hashchange", () => {
  // A dialog belongs to its page, and would act on one that is no longer behind it.
  for (const box of document.querySelectorAll("dialog")) box.close();
  show().then(() => scrollTo(0, 0));
});
addEventListener("unhandledrejection", (event) => toast(event.reason.message));
// A photo that is dropped beside the mark would otherwise replace the app.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
show();
