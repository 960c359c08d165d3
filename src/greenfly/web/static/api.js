// Talking to the server. Every request ends, and each write has a key, so that repeating it does it once.
// What a user has made goes through `send` in queue.js instead, which also outlasts the page.

const READ_SECONDS = [8, 15, 30];
const WRITE_SECONDS = [20, 60, 120];
const PAUSE_MS = 400;
const BRIEF_MS = 1500;
const PASSING = [401, 408, 429, 502, 503, 504, 507];

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Plain HTTP has no `crypto.randomUUID`.
export const newKey = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(16).padStart(8, "0")).join("");

// One try, given up after `seconds` without progress, which `fetch` cannot tell of an upload.
// An error `isPassing` if the same request may well succeed later.
export function attempt(method, path, content, key, seconds, responseType = "json") {
  return new Promise((resolve, reject) => {
    const call = Object.assign(new XMLHttpRequest(), { responseType });
    let timer;
    function watch() {
      clearTimeout(timer);
      timer = setTimeout(() => call.abort(), seconds * 1000);
    }
    call.onprogress = call.upload.onprogress = watch;
    call.onloadend = () => {
      clearTimeout(timer);
      const { status, response } = call;
      // A network's own login page may answer in the server's place.
      const isOurs = status === 204 || /^(application\/json|image\/)/.test(call.getResponseHeader("Content-Type"));
      if (status >= 200 && status < 300 && isOurs) return resolve(response);
      const isPassing = status < 400 || PASSING.includes(status);
      const message = response?.error ?? (isPassing ? "greenfly cannot be reached." : `greenfly could not do that (${status}).`);
      reject(Object.assign(new Error(message), { status, isPassing }));
    };
    const isJson = content && !(content instanceof FormData);
    call.open(method, `/api${path}`);
    if (isJson) call.setRequestHeader("Content-Type", "application/json");
    if (key) call.setRequestHeader("Idempotency-Key", key);
    call.send(isJson ? JSON.stringify(content) : content);
    watch();
  });
}

export async function request(method, path, content, responseType) {
  const [key, limits] = method === "GET" ? [null, READ_SECONDS] : [newKey(), WRITE_SECONDS];
  for (const seconds of limits) {
    try {
      return await attempt(method, path, content, key, seconds, responseType);
    } catch (error) {
      if (!error.isPassing || seconds === limits.at(-1)) throw error;
      await pause(PAUSE_MS);
    }
  }
}

export const get = (path, query) => request("GET", path + (query ? `?${new URLSearchParams(query)}` : ""));

export const getPicture = (path) => request("GET", path, null, "blob");

// For a page that must open out of reach: `otherwise`, if no answer comes at once.
export const getOr = (path, otherwise) => Promise.race([attempt("GET", path, null, null, READ_SECONDS[0]).catch(() => otherwise), pause(BRIEF_MS).then(() => otherwise)]);

// Likewise, but the last answer if there was one.
export async function getOrLast(path, otherwise) {
  const name = `last ${path}`;
  localStorage[name] = JSON.stringify(await getOr(path, JSON.parse(localStorage[name] ?? "null") ?? otherwise));
  return JSON.parse(localStorage[name]);
}

export function formData(values) {
  const data = new FormData();
  for (const [name, value] of Object.entries(values)) data.append(name, value);
  return data;
}
