// The queue of photos on their way to be counted. It goes on while other pages are open.

import { formData, request } from "./api.js";

const AT_ONCE = 2;

export const uploads = Object.assign(new EventTarget(), { total: 0, done: [] });
const waiting = [];
let running = 0;

// Pairs of a file and its tags.
export function upload(tagged) {
  if (uploads.done.length === uploads.total) Object.assign(uploads, { total: 0, done: [] });
  uploads.total += tagged.length;
  for (const [file, tags] of tagged) waiting.push({ file, tags });
  uploads.dispatchEvent(new Event("change"));
  while (running < AT_ONCE && waiting.length) work();
}

async function work() {
  running++;
  for (let item; (item = waiting.shift()); ) {
    try {
      const { boxes, record, ...photo } = await request("POST", "/photos", formData({ ...item.tags, photo: item.file }));
      item.photo = photo;
    } catch (error) {
      item.error = error.message;
    }
    uploads.done.push(item);
    uploads.dispatchEvent(new Event("change"));
  }
  running--;
}

addEventListener("beforeunload", (event) => uploads.done.length < uploads.total && event.preventDefault());
