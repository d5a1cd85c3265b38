// Keeps the keyboard's place when what had the focus goes away.

let last = { target: document.body, panel: null };
addEventListener("focusin", ({ target }) => {
  last = { target, panel: target.closest(".panel[tabindex]") };
});

/** @param {any} target */
const canHaveFocus = (target) => target?.checkVisibility({ visibilityProperty: true }) && !target.closest("[inert]");

/** Focuses the first of these that can take it. @param {...any} targets */
export const focusOn = (...targets) => targets.find(canHaveFocus)?.focus({ preventScroll: true });

export function keepFocus() {
  if (!canHaveFocus(last.target)) focusOn(last.panel);
}
