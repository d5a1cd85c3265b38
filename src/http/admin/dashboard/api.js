// The admin API. Paths are relative, so that the page also works below a proxy's prefix.

const TIMEOUT_MS = 90_000;

class Refused extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("token", value),
};

/** @param {string} path @param {object} [body] makes it a POST */
export async function call(path, body) {
  const response = await fetch(`admin/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {},
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => Promise.reject(new Error("onit does not answer")));
  const answer = await response.json();
  if (!response.ok) throw new Refused(response.status, answer.error);
  return answer;
}

/** @param {string} id */
export const taskPath = (id) => `tasks/${encodeURIComponent(id)}`;
