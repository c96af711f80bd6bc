// Requests to the server. Addresses are relative, so they hold under any path prefix.

const KEY = `jobctl-session:${location.pathname}`;
const key = () => localStorage.getItem(KEY) ?? "";

export const session = { canAct: false, onEnd() {} };

/** A template tag that escapes each value as one part of an address. */
export const path = (parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export function withQuery(address, values) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value));
  return query.size ? `${address}?${query}` : address;
}

/** For links and EventSource, which cannot send a header. */
export const signed = (address, values) => withQuery(address, { ...values, session_key: key() });

/** Whole numbers past 2^53, such as ids in a run's arguments, keep their digits. */
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, context) =>
    /^-?\d{16,}$/.test(context?.source) && JSON.rawJSON ? JSON.rawJSON(context.source) : value);

export async function request(method, address, body) {
  const headers = { "Content-Type": "application/json", "X-Session-Key": key() };
  const response = await fetch(address, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const isJson = response.headers.get("Content-Type") === "application/json";
  const reply = isJson ? parseExactly((await response.text()) || "null") : null;
  if (response.ok) return { body: reply, headers: response.headers };
  if (response.status === 401) session.onEnd();
  const error = new Error(reply?.detail ?? `The server answered with status ${response.status}.`);
  throw Object.assign(error, { status: response.status });
}

export const get = async (address, query = {}) =>
  (await request("GET", withQuery(address, query))).body;

export async function logIn(token) {
  const { body } = await request("POST", "session", { token });
  localStorage.setItem(KEY, body.key);
  return body.role;
}

export const logOut = () => request("DELETE", "session").finally(() => localStorage.removeItem(KEY));
