// Talking to the server.

export async function request(method, path, content) {
  const isJson = content && !(content instanceof FormData);
  const options = { method, body: isJson ? JSON.stringify(content) : content };
  if (isJson) options.headers = { "Content-Type": "application/json" };
  const response = await fetch(`/api${path}`, options).catch(() => {
    throw new Error("greenfly cannot be reached, so nothing was saved. Is it still running?");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  throw Object.assign(new Error(answer?.error ?? `greenfly could not do that (${response.status}).`), { status: response.status });
}

export const get = (path, query) => request("GET", path + (query ? `?${new URLSearchParams(query)}` : ""));

export function formData(values) {
  const data = new FormData();
  for (const [name, value] of Object.entries(values)) data.append(name, value);
  return data;
}
