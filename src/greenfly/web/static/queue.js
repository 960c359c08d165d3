// Work on its way to the store. It is kept in the browser first, and leaves only once the server has answered for it.
// All tabs share it. One of them sends at a time, and should two overlap, the keys make that harmless.

import { attempt, formData, newKey, pause } from "./api.js";

const PHOTOS_AT_ONCE = 2;
const PATIENCE_MS = 2500;
const TICK_MS = 1000;
const TURN_MS = 4000;
const LONGEST_PAUSE_MS = 3000;

// `items` is all that waits, oldest first, and `hitch` says why. Events: "change", and "answer" with { item, answer }.
export const queue = Object.assign(new EventTarget(), { items: [], hitch: null });

const tab = newKey();
const otherTabs = new BroadcastChannel("queue");
const sending = new Set();
const made = new Map();
let database;
let failures = 0;
let restsUntil = 0;

/**
 * Queues a write, and resolves to the server's answer ({} if that is empty), or to null if it has to wait.
 * `title` names it in the list of what waits, and `photo` is the id of the photo to show beside it.
 * A refusal rejects, and stays in that list too, unless `showsRefusal` says that the caller's form still holds the work.
 */
export async function send(method, path, content, { showsRefusal, ...about } = {}) {
  const item = await keep(method, path, content, about);
  return outcome(item).catch(async (error) => {
    if (showsRefusal) await withdraw(item);
    throw error;
  });
}

/**
 * Resolves to the item once it is safe in the browser. Beside what `send` takes:
 * `file` is a photo to upload, and `undo` is the path below which what it makes is deleted by its id.
 * The last item that `isSuperseded` is replaced by `join(its content)`, unless it may have arrived already.
 * `onKept` is called just before the item shows in `queue.items`.
 */
export async function keep(method, path, content, { file, isSuperseded, join, onKept, ...about } = {}) {
  const item = { title: "A change", ...about, key: newKey(), method, path, content, name: file?.name };
  // Safari loses the bytes of some stored files, and a camera's file may not outlast the page.
  const bytes = await file?.arrayBuffer();
  await transact("readwrite", async (items, files) => {
    const last = isSuperseded && (await result(items.openCursor(null, "prev")))?.value;
    if (last && !last.isTried && isSuperseded(last)) {
      item.content = join(last.content);
      items.delete(last.number);
    }
    if (bytes) files.add(bytes, item.key);
    item.number = await result(items.add(item));
  });
  await reload();
  onKept?.();
  tell({});
  hurry();
  return item;
}

// As `send` resolves.
export function outcome({ key }) {
  const over = new AbortController();
  return new Promise((resolve, reject) => {
    function look() {
      const refusal = queue.items.find((item) => item.key === key)?.refusal;
      if (refusal) reject(new Error(refusal));
      else if (queue.hitch) resolve(null);
    }
    queue.addEventListener("answer", ({ detail }) => detail.item.key === key && resolve(detail.answer), { signal: over.signal });
    queue.addEventListener("change", look, { signal: over.signal });
    pause(PATIENCE_MS).then(() => resolve(null));
  }).finally(() => over.abort());
}

// Takes it back. One that may have arrived is sent to the end first, since only its answer says what to delete.
export async function withdraw({ number, key }) {
  const isFound = await changeItem(number, (item, items, files) => {
    if (item.isTried && !item.refusal) return items.put({ ...item, isWithdrawn: true });
    files.delete(key);
    return items.delete(number);
  });
  if (!isFound && made.has(key)) await send("DELETE", made.get(key), null, { title: "An undo" });
  tell({});
}

export const retry = ({ number }) => changeItem(number, (item, items) => items.put({ ...item, refusal: null })).then(() => (tell({}), hurry()));

export const fileOf = async ({ key, name }) => new File([await transact("readonly", (_, files) => result(files.get(key)))], name);

// Sends now, from this tab.
export function hurry() {
  restsUntil = 0;
  localStorage.sender = JSON.stringify({ tab, since: Date.now() });
  advance();
}

function advance() {
  const waiting = queue.items.filter((item) => !item.refusal);
  const sender = JSON.parse(localStorage.sender ?? "{}");
  if (!waiting.length || (sender.tab !== tab && Math.abs(Date.now() - sender.since) < TURN_MS)) return;
  localStorage.sender = JSON.stringify({ tab, since: Date.now() });
  if (performance.now() < restsUntil) return;
  // All goes in order, but a batch of photos holds up only a change to their places.
  const first = waiting.findIndex((item) => !item.name);
  const photos = waiting.slice(0, first < 0 ? undefined : first).slice(0, PHOTOS_AT_ONCE);
  const other = first < 0 || (first > 0 && waiting[first].path.startsWith("/places")) ? [] : [waiting[first]];
  for (const { key, number } of [...photos, ...other]) {
    if (sending.has(key)) continue;
    sending.add(key);
    deliver(number).finally(() => sending.delete(key)).then(advance);
  }
}

async function deliver(number) {
  const item = await changeItem(number, (item, items) => (items.put({ ...item, isTried: true }), item));
  if (!item) return tell({});
  const content = item.name ? formData({ ...item.content, photo: await fileOf(item) }) : item.content;
  let answer;
  try {
    answer = (await attempt(item.method, item.path, content, item.key, (item.name ? 30 : 10) * 2 ** Math.min(failures, 2))) ?? {};
  } catch (error) {
    if (!error.isPassing) return changeItem(number, (item, items) => items.put({ ...item, refusal: error.message })).then(() => tell({ hitch: null }));
    restsUntil = performance.now() + Math.min(250 * 2 ** failures++, LONGEST_PAUSE_MS);
    return tell({ hitch: error.message });
  }
  failures = 0;
  const ended = await changeItem(number, (item, items, files) => {
    files.delete(item.key);
    if (!item.isWithdrawn || answer.new === false) items.delete(number);
    else items.put({ number, key: newKey(), method: "DELETE", path: `${item.undo}/${answer.id}`, title: `Undo: ${item.title}` });
    return item;
  });
  tell({ hitch: null, ...(ended && !ended.isWithdrawn && { item, answer }) });
}

function tell(news) {
  otherTabs.postMessage(news);
  hear(news);
}

function hear({ hitch = queue.hitch, item, answer }) {
  queue.hitch = queue.items.some((each) => !each.refusal) ? hitch : null;
  if (item?.undo && answer.new !== false) made.set(item.key, `${item.undo}/${answer.id}`);
  if (item) queue.dispatchEvent(new CustomEvent("answer", { detail: { item, answer } }));
  queue.dispatchEvent(new Event("change"));
}

async function reload() {
  queue.items = await transact("readonly", (items) => result(items.getAll()));
}

// Unless another tab has finished with it.
async function changeItem(number, work) {
  const done = await transact("readwrite", async (items, files) => {
    const item = await result(items.get(number));
    return item && work(item, items, files);
  });
  await reload();
  return done;
}

const result = (call) => new Promise((resolve, reject) => Object.assign(call, { onsuccess: () => resolve(call.result), onerror: () => reject(call.error) }));

function open() {
  const call = indexedDB.open("greenfly", 1);
  call.onupgradeneeded = () => {
    call.result.createObjectStore("items", { keyPath: "number", autoIncrement: true });
    call.result.createObjectStore("files");
  };
  // A phone may close it while the page sleeps.
  return result(call).then((opened) => Object.assign(opened, { onclose: () => (database = null) }));
}

async function transact(mode, work) {
  const transaction = (await (database ??= open())).transaction(["items", "files"], mode, { durability: "strict" });
  const ended = new Promise((resolve, reject) => Object.assign(transaction, { oncomplete: resolve, onabort: () => reject(transaction.error) }));
  const [done] = await Promise.all([work(transaction.objectStore("items"), transaction.objectStore("files")), ended]);
  return done;
}

// Resolves once `queue.items` holds what earlier visits left.
export const loaded = reload().then(() => (hear({}), advance()));

otherTabs.onmessage = ({ data }) => reload().then(() => hear(data));
setInterval(advance, TICK_MS);
addEventListener("online", hurry);
addEventListener("pagehide", () => localStorage.removeItem("sender"));
document.addEventListener("visibilitychange", () => document.hidden || reload().then(() => (hear({}), hurry())));
