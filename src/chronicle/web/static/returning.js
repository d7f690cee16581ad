// Coming back to a page as it was left. The results and a conversation keep their own place.

import { fillOpenElements, opensElsewhere } from "./loading.js";

/** If the address that led here starts with a link's `data-back`, the link acts as Back, which restores the place. */
export function enableBackLink() {
  document.querySelector("[data-back]")?.addEventListener("click", (event) => {
    const hasEarlierPage = window.navigation?.canGoBack ?? history.length > 1;
    const cameFromThere = document.referrer.startsWith(location.origin + event.currentTarget.dataset.back);
    if (opensElsewhere(event)) return;
    if (hasEarlierPage && cameFromThere) {
      event.preventDefault();
      history.back();
    } else sessionStorage.returningTo = event.currentTarget.href;
  });
  // A jump to an anchor would be a step in the history, which Back would undo instead.
  document.querySelector(".skip").addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector("main").focus();
  });
}

/** Whether such a link led here, where it could not act as Back. Only the first call says so. */
export function cameByBackLink() {
  const address = sessionStorage.returningTo;
  delete sessionStorage.returningTo;
  return address === location.href;
}

/** By Back, Forward or a reload. */
export function isRevisit() {
  return performance.getEntriesByType("navigation")[0].type !== "navigate";
}

/** The browser would close the folds, and scroll before what loads lazily is there. */
export async function keepFolds() {
  const key = () => `folds ${location.pathname}${location.search}`;
  const folds = () => [...document.querySelectorAll("main details:not(details *)")];
  history.scrollRestoration = "manual";
  addEventListener("pagehide", () => (sessionStorage[key()] = JSON.stringify({ open: folds().map((fold) => fold.open), top: scrollY })));
  const saved = isRevisit() && sessionStorage[key()];
  if (!saved) return;
  const { open, top } = JSON.parse(saved);
  folds().forEach((fold, at) => (fold.open = open[at]));
  await fillOpenElements();
  if (!scrollY) scrollTo(0, top);
}
