// The queue of photos on their way to be counted. It goes on while other pages are open.

import { formData, request } from "./api.js";

const AT_ONCE = 2;
const PHOTO = /\.(avif|bmp|hei[cf]|hif|jfif|jpe?g?|mpo|png|tiff?|webp)$/i;

export const uploads = Object.assign(new EventTarget(), { total: 0, done: [] });
const waiting = [];
let running = 0;

export const isPhoto = (file) => PHOTO.test(file.name) && !file.name.startsWith(".");

export function upload(files, tags) {
  if (uploads.done.length === uploads.total) Object.assign(uploads, { total: 0, done: [] });
  uploads.total += files.length;
  for (const file of files) waiting.push({ file, tags });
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

export async function droppedPhotos(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry());
  if (!entries.some((entry) => entry?.isDirectory)) return [...transfer.files];
  const files = [];
  for (const entry of entries) {
    if (entry?.isFile) files.push(await new Promise((resolve, reject) => entry.file(resolve, reject)));
    if (!entry?.isDirectory || entry.name.startsWith(".")) continue;
    const reader = entry.createReader();
    for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) entries.push(...some);
  }
  return files.filter(isPhoto);
}

addEventListener("beforeunload", (event) => uploads.done.length < uploads.total && event.preventDefault());
