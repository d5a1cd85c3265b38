// Times, by onit's clock and in the reader's zone.

import { element } from "./dom.js";

const UNITS = [
  [86_400, "d"],
  [3600, "h"],
  [60, "m"],
  [1, "s"],
];
const DAY_MS = 86_400_000;

let skewMs = 0;

/** With its date, unless that is today. @param {string} at */
export function clock(at) {
  const date = new Date(at);
  const time = date.toLocaleTimeString([], { hourCycle: "h23" });
  const isToday = date.toDateString() === new Date(Date.now() + skewMs).toDateString();
  return element("time", { dateTime: at, title: date.toLocaleString() }, isToday ? time : `${day(date)}, ${time}`);
}

/** A time such as "in 40s" or "3m ago", which `tick` keeps true. @param {string} at */
export function relative(at) {
  return element("time", { className: "relative", dateTime: at, title: new Date(at).toLocaleString() }, fromNow(at));
}

/** @param {string} now */
export function tick(now) {
  skewMs = Date.parse(now) - Date.now();
  for (const time of document.querySelectorAll("time.relative")) time.textContent = fromNow(time.dateTime);
}

/** @param {Date} date */
function day(date) {
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString([], { day: "numeric", month: "short", year });
}

/** @param {string} at */
function fromNow(at) {
  const ms = Date.parse(at) - Date.now() - skewMs;
  if (ms < -DAY_MS) return day(new Date(at));
  const seconds = Math.abs(ms) / 1000;
  const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? [];
  if (!size) return "now";
  const amount = `${Math.round(seconds / size)}${unit}`;
  return ms > 0 ? `in ${amount}` : `${amount} ago`;
}
