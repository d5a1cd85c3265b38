// Keeping each part of the page up to date by itself, so that a slow one holds up no other.

import { keepFocus } from "./focus.js";

const INTERVAL_MS = 1000;
/** A tab that is out of sight still keeps the count in its title. */
const HIDDEN_INTERVAL_MS = 10_000;
/** A slow search leaves onit alone for this many times as long as it took, up to the longer interval. */
const PAUSE_FACTOR = 4;

/** @type {(() => void)[]} */
const pollers = [];

/** Runs `load` again and again. It must draw nothing once `isLatest` says no.
 * @param {(isLatest: () => boolean) => Promise<void>} load which handles its own errors */
export function poll(load) {
  let timer = 0;
  let latest = 0;
  const run = async () => {
    clearTimeout(timer);
    const [own, began] = [++latest, performance.now()];
    try {
      await load(() => own === latest);
      keepFocus();
    } finally {
      const pause = Math.min(Math.max(INTERVAL_MS, PAUSE_FACTOR * (performance.now() - began)), HIDDEN_INTERVAL_MS);
      if (own === latest) timer = setTimeout(run, document.hidden ? HIDDEN_INTERVAL_MS : pause);
    }
  };
  pollers.push(run);
  return run;
}

export function refreshAll() {
  for (const run of pollers) run();
}
