// A conversation's page: its links, the outline, the sheet on a phone, and editing.

import { enableFind } from "./find.js";
import { fetchPiece, opensElsewhere } from "./loading.js";
import { conversationPath, enablePlace, goTo, messageInView } from "./place.js";

const about = document.getElementById("about");

function followReader() {
  const outline = document.querySelector(".outline");
  const turn = Number(messageInView()?.dataset.turn);
  if (!outline) return;
  const entries = [...outline.querySelectorAll("a")];
  const current = entries.findLast((entry) => Number(entry.dataset.turn) <= turn) ?? entries[0];
  if (current && !current.ariaCurrent) {
    for (const entry of entries) entry.ariaCurrent = entry === current ? "true" : null;
    centreOutline();
  }
}

// `scrollIntoView` would scroll the page too.
function centreOutline() {
  const outline = document.querySelector(".outline");
  const top = outline?.querySelector("[aria-current]")?.getBoundingClientRect().top;
  outline?.scrollBy(0, top - outline.getBoundingClientRect().top - outline.clientHeight / 3);
}

function followLink(event) {
  const link = event.target.closest("a[href]:not([data-more])");
  const isWithin = link?.pathname === conversationPath && new URL(link.href).searchParams.has("at");
  if (!isWithin || event.defaultPrevented || opensElsewhere(event)) return;
  event.preventDefault();
  if (about.matches(":popover-open")) about.hidePopover();
  goTo(link).then(followReader); // The page may not have had to scroll.
}

function revealSection({ currentTarget }) {
  const section = document.getElementById(currentTarget.dataset.reveal);
  if (about.popover) about.togglePopover(true);
  if (section.matches("details")) section.open = true;
  about.scrollBy(0, section.getBoundingClientRect().top - about.getBoundingClientRect().top - 16);
  centreOutline();
  (section.querySelector("[data-first], [aria-current]") ?? section.querySelector("summary")).focus({ preventScroll: true });
}

function enableEditing(form) {
  const outcome = form.querySelector("[data-outcome]");
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const { ok, nodes } = await fetchPiece(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    if (ok) location.reload();
    else outcome.replaceChildren(nodes);
  });
  form.addEventListener("beforetoggle", () => {
    form.reset();
    outcome.replaceChildren();
  });
}

function keepTitleInView() {
  const title = document.querySelector(".running-title");
  const watcher = new IntersectionObserver(([heading]) => (title.hidden = heading.isIntersecting), { rootMargin: "-56px 0px 0px" });
  watcher.observe(document.querySelector("h1"));
}

export function enableConversation(wide) {
  const layOut = () => (about.popover = wide.matches ? null : "auto");
  wide.addEventListener("change", layOut);
  layOut();
  enablePlace();
  enableFind();
  keepTitleInView();
  addEventListener("scroll", followReader, { passive: true });
  document.addEventListener("filled", followReader, true);
  document.addEventListener("click", followLink);
  for (const button of document.querySelectorAll("[data-reveal]")) button.addEventListener("click", revealSection);
  if (document.getElementById("edit")) enableEditing(document.getElementById("edit"));
}
