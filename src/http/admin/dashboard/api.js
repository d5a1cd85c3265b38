// The admin API. Paths are relative, so that the page also works below a proxy's prefix.

/** A cancel waits for a send in flight, which has a timeout of its own. */
const USUAL_TIMEOUT_MS = 90_000;

export class ApiError extends Error {
  /** @param {string} message @param {number} [status] only if the answer is sure to be the last word */
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** Whether the call was turned down. Otherwise the call may have taken effect. */
  get isRefusal() {
    return this.status < 500;
  }
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("token", value),
};

/** @typedef {{body?: object, timeoutMs?: number, signal?: AbortSignal}} Options a body makes it a POST */

/** @param {string} path @param {Options} [options] @returns {Promise<any>} */
export async function call(path, options) {
  const response = await request(path, options);
  return response.json().catch(() => Promise.reject(new ApiError("the answer was not onit's, or was cut off")));
}

/** A file's bytes. @param {string} taskId @param {number} number */
export async function fetchFile(taskId, number) {
  return (await request(`${taskPath(taskId)}/files/${number}`)).arrayBuffer();
}

/** @param {string} id */
export const taskPath = (id) => `tasks/${encodeURIComponent(id)}`;

/** By it, onit knows a message that is sent again. `randomUUID` would need HTTPS. */
export const newMessageId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** @param {string} path @param {Options} [options] */
async function request(path, { body, timeoutMs = USUAL_TIMEOUT_MS, signal } = {}) {
  const response = await fetch(`admin/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {},
    cache: "no-store",
    signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]),
  }).catch(() => Promise.reject(new ApiError("onit does not answer")));
  if (response.ok) return response;
  const refusal = await response.json().catch(() => null);
  if (typeof refusal?.error === "string") throw new ApiError(refusal.error, response.status);
  if (response.status === 413) throw new ApiError("it is too long for a proxy in front of onit", 413);
  throw new ApiError(`a proxy in front of onit answered ${response.status}`);
}
