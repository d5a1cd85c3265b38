// The address holds the open task, the filters and the page, so that Back and a reload keep them.

/** @param {string} name */
export const addressed = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

/** The address with these changes. An empty value is left out. @param {Record<string, string>} changes */
export function linkTo(changes) {
  const all = { ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))), ...changes };
  return `#${new URLSearchParams(Object.entries(all).filter(([, value]) => value))}`;
}
