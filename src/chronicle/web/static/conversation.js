// A conversation's page: scrolling to the hit, the outline, and editing.

import { fetchPiece } from "./loading.js";

function arriveAt(target) {
  // After Back or a reload, the browser restores the scroll position.
  if (performance.getEntriesByType("navigation")[0]?.type !== "navigate") return;
  const reveal = () => {
    target.scrollIntoView();
    target.querySelector("mark")?.scrollIntoView({ block: "nearest" });
  };
  (target.querySelector("summary") ?? target).focus({ preventScroll: true });
  target.addEventListener("filled", reveal);
  // The browser's own jump to the URL's anchor may come as late as `load`.
  addEventListener("load", () => requestAnimationFrame(reveal));
  reveal();
}

function markPartInView() {
  const inView = [...document.querySelectorAll(".message")].find(
    (message) => message.getBoundingClientRect().bottom > innerHeight / 5,
  );
  const parts = [...document.querySelectorAll(".outline a")];
  const current = parts.findLast((part) => Number(part.dataset.turn) <= Number(inView?.dataset.turn));
  for (const part of parts) part.ariaCurrent = part === current ? "true" : null;
}

function followOutline(event) {
  const part = event.target.closest(".outline a");
  const message = part && document.getElementById(`m${part.dataset.turn}`);
  if (!message || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  message.scrollIntoView();
  message.focus({ preventScroll: true });
}

// The browser's history has the filters too, and the scroll position.
function backToResults(event) {
  if (history.length < 2 || !document.referrer.startsWith(`${location.origin}/?`)) return;
  event.preventDefault();
  history.back();
}

async function save(event) {
  event.preventDefault();
  const form = event.target;
  const { ok, nodes } = await fetchPiece(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
  if (ok) location.reload();
  else form.querySelector("[data-outcome]").replaceChildren(nodes);
}

function keepTitleInView() {
  const title = document.querySelector(".running-title");
  const watcher = new IntersectionObserver(([heading]) => (title.hidden = heading.isIntersecting), { rootMargin: "-56px 0px 0px" });
  watcher.observe(document.querySelector("h1"));
}

export function enableConversation() {
  const target = document.querySelector("[data-target]");
  if (target) arriveAt(target);
  keepTitleInView();
  addEventListener("scroll", markPartInView, { passive: true });
  document.addEventListener("filled", markPartInView, true);
  document.addEventListener("click", followOutline);
  document.querySelector("[data-back]")?.addEventListener("click", backToResults);
  document.getElementById("edit")?.addEventListener("submit", save);
}
