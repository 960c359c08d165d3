// A batch of photos: handing it to the queue, and what came of each. It goes on while other pages are open.

import { pause } from "./api.js";
import { today } from "./format.js";
import { keep, queue } from "./queue.js";

// A large folder is not copied into the browser further ahead than this, unless the server is out of reach.
const MOST_AHEAD = 500;
const ROOM_MS = 1000;

// `done` has { name, tags, photo } or { name, tags, error } for each of `total`. `unkept` are only in this page so far.
export const uploads = Object.assign(new EventTarget(), { total: 0, done: [], unkept: [] });

const waiting = () => queue.items.filter((item) => item.name && !item.refusal);
const refused = () => queue.items.filter((item) => item.name && item.refusal && !refusedEarlier.has(item.key));
const refusedEarlier = new Set();
let ended = [];

// Pairs of a file and its tags.
export function upload(tagged) {
  if (uploads.done.length === uploads.total) {
    ended = [];
    for (const { key } of refused()) refusedEarlier.add(key);
  }
  const isIdle = !uploads.unkept.length;
  // It may be sent on another day than it was taken.
  for (const [file, tags] of tagged) uploads.unkept.push({ file, tags: { today: today(), ...tags } });
  update();
  if (isIdle) keepAll();
}

async function keepAll() {
  for (let next; (next = uploads.unkept[0]); update()) {
    const { file, tags } = next;
    while (waiting().length >= MOST_AHEAD && !queue.hitch) await pause(ROOM_MS);
    try {
      await keep("POST", "/photos", tags, { file, title: [file.name, tags.place].filter(Boolean).join(" · "), undo: "/photos", onKept: () => uploads.unkept.shift() });
    } catch (error) {
      // Each photo that is sent makes room.
      if (error.name === "QuotaExceededError" && waiting().length) await pause(ROOM_MS);
      else ended.push({ name: file.name, tags: uploads.unkept.shift().tags, error: `${file.name}: this browser cannot keep it (${error.name}). Free some space, and choose it again.` });
    }
  }
}

function update() {
  uploads.done = [...ended, ...refused().map(({ name, content, refusal }) => ({ name, tags: content, error: refusal }))];
  uploads.total = uploads.done.length + waiting().length + uploads.unkept.length;
  uploads.dispatchEvent(new Event("change"));
}

queue.addEventListener("answer", ({ detail: { item, answer: { boxes, proposed, record, ...photo } } }) => item.name && ended.push({ name: item.name, tags: item.content, photo }));
queue.addEventListener("change", update);
addEventListener("beforeunload", (event) => uploads.unkept.length && event.preventDefault());
