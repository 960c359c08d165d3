// Taking and dropping photos.

import { getOr, getOrLast } from "./api.js";
import { photoCard } from "./cards.js";
import { button, fill, h, icon, toast } from "./dom.js";
import { chosenFolder, droppedFolder, offerFolder } from "./folder.js";
import { day, today } from "./format.js";
import { keep, queue, withdraw } from "./queue.js";
import { refreshBatch, showBatch } from "./summary.js";
import { tagsInForce } from "./tagbar.js";
import { upload, uploads } from "./uploads.js";

export async function countPage(_, signal, redraw) {
  const [places, { photos }] = await Promise.all([getOrLast("/places", []), getOr("/photos?limit=10", { photos: [] }), refreshBatch()]);
  const tags = tagsInForce(places, signal);

  let opensReview = false;
  function send(tagged) {
    if (!tagged.length) return toast("There are no photos in that.");
    opensReview = tagged.length === 1;
    upload(tagged);
    tags.used();
  }
  const take = (files, folder) => (folder ? offerFolder(folder, tags.values(), send) : send(files.map((file) => [file, tags.values()])));
  function chooser(selector, options, ...content) {
    const input = h("input.unseen", { type: "file", ...options });
    input.onchange = () => {
      take([...input.files], options.webkitdirectory && chosenFolder(input.files));
      input.value = "";
    };
    return h(`label.button${selector}`, input, ...content);
  }
  async function logClean() {
    const values = tags.values();
    if (!values.kind) return toast("First choose what was clean: a leaf, plant, stem or board.");
    // Apart from the photos of its visit, it would be a later visit that found no aphid.
    const last = uploads.done.findLast((item) => item.photo && item.tags.place === values.place)?.photo;
    if (!values.day && last && last.day !== today()) return toast(`Your last photo here is from ${day(last.day)}. Give the date of the clean ${values.kind}.`);
    const what = `clean ${values.kind} at ${values.place || "No place"}`;
    const item = await keep("POST", "/counts", { day: today(), ...values }, { title: `A ${what}`, undo: "/photos" });
    tags.used();
    toast(`Logged a ${what}.`, { title: "Undo", run: () => withdraw(item) });
  }

  const drop = h("section.drop",
    h("img", { src: "logo.svg", alt: "" }),
    h("h2", "Count the aphids in a photo"),
    h("p", "Fill the frame with one leaf or board, in focus and in good light.", h("span.desk", " You can drop photos or a folder here.")),
    tags.bar,
    h(".buttons",
      chooser(".primary.large", { accept: "image/*", capture: "environment" }, icon("camera"), "Take a photo"),
      chooser("", { accept: "image/*,.heic,.heif", multiple: true }, icon("photos"), "Choose photos"),
      chooser(".desk", { webkitdirectory: true }, icon("folder"), "Choose a folder")),
    button(".quiet", logClean, "No aphids? Log it without a photo"),
  );
  addEventListener("dragover", () => drop.classList.add("over"), { signal });
  addEventListener("dragleave", () => drop.classList.remove("over"), { signal });
  addEventListener("drop", async ({ dataTransfer }) => {
    drop.classList.remove("over");
    take([...dataTransfer.files], await droppedFolder(dataTransfer));
  }, { signal });

  const results = h("section.results");
  function showResults() {
    const { total, done } = uploads;
    const counted = done.filter((item) => item.photo);
    const twice = counted.filter((item) => !item.photo.new).length;
    // An answer that comes much later must not take a scout away from the camera.
    if (queue.hitch) opensReview = false;
    if (opensReview && total === 1 && counted.length) {
      if (twice) toast("This photo is here already, so it counts once. Its tags are unchanged.");
      return (location.hash = `#/review?id=${counted[0].photo.id}&from=camera`);
    }
    showBatch(results, redraw);
  }
  uploads.addEventListener("change", showResults, { signal });
  if (uploads.total > 1) showResults();
  else fill(results, photos.length > 0 && h(".desk.results", h("h2", "Latest"), h(".grid", photos.map((photo) => photoCard(photo, {}, redraw)))));
  return h(".count", drop, results, tags.card);
}
