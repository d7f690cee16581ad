// Keeps the reader's place in the results. The browser can't, since it doesn't load again the rows that a script added.

import { fetchPiece, watchEnds } from "./loading.js";
import { cameByBackLink, isRevisit } from "./returning.js";

/** Restores the place if this is a return to the page, and otherwise puts the cursor in the search box. */
export async function keepPlace(results, box) {
  const rows = () => [...results.querySelectorAll(".row")];
  let chosen = null; // Safari doesn't focus a link that is clicked.
  let restoring = true;

  function save() {
    if (restoring) return;
    const focused = chosen ?? document.activeElement.closest(".row");
    const visible = rows().filter(isOnScreen);
    const anchor = visible.includes(focused) ? focused : visible[0];
    const top = scrollY ? anchor?.getBoundingClientRect().top : undefined;
    const typing = document.activeElement === box;
    sessionStorage[key()] = JSON.stringify({ count: rows().length, anchor: anchor?.id, top, focused: focused?.id, typing });
  }

  async function restore({ count, anchor, top, focused, typing }) {
    const address = key();
    results.ariaBusy = "true";
    for (let link; rows().length < count && (link = results.querySelector("[data-more]")); ) {
      const { ok, nodes } = await fetchPiece(link.dataset.more);
      if (!ok || key() !== address) break;
      if (link.isConnected) link.replaceWith(nodes);
    }
    results.ariaBusy = null;
    watchEnds();
    if (scrollY || document.activeElement !== document.body) return; // The reader didn't wait.
    const row = document.getElementById(anchor);
    if (row && top !== undefined) scrollBy(0, row.getBoundingClientRect().top - top);
    (document.getElementById(focused)?.querySelector("[data-stop]") ?? (typing ? box : null))?.focus({ preventScroll: true });
  }

  history.scrollRestoration = "manual";
  results.addEventListener("click", ({ target }) => (chosen = target.closest(".row")));
  document.addEventListener("focusin", () => (chosen = null));
  addEventListener("pagehide", save);

  const saved = (cameByBackLink() || isRevisit()) && sessionStorage[key()];
  if (saved) await restore(JSON.parse(saved));
  else box.focus({ preventScroll: true });
  restoring = false;
}

function key() {
  const address = new URLSearchParams(location.search);
  address.sort();
  return `place?${address}`;
}

function isOnScreen(row) {
  const { top, bottom } = row.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}
