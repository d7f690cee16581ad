// The reader's place in a conversation: going to a message, and coming back to it after a reload.

import { announce } from "./feedback.js";
import { fetchPiece, watchEnds } from "./loading.js";
import { highlight, rangesOf, reveal, unfoldAround } from "./text.js";

const SAVE_MILLISECONDS = 120; // Safari limits how often the address may change.
const ANCHOR_WORDS = 4;
const LIST_NUMBERS = /^\s*\d+[.)](?=\s|$)/gm;
const WORDS = /[\p{L}\p{N}]+/gu;

const messages = document.querySelector(".messages");
export const conversationPath = document.querySelector(".conversation")?.dataset.url;
let latestLoad;
let arrival;

/** The one that the reader went to, until they scroll: it may be short, or too near the end to reach the top. */
export function messageInView() {
  if (arrival?.target.matches(".messages .message") && arrival.target.getBoundingClientRect().top === arrival.top) return arrival.target;
  const all = [...messages.querySelectorAll(".message")];
  return all.findLast((message) => message.getBoundingClientRect().top < innerHeight / 3) ?? all[0];
}

/**
 * The body of a message, or of its excerpt that has the offset. If it isn't loaded, the messages around it replace
 * those that are. Returns nothing if that failed, or if a later call took over.
 */
export async function loadBody(number, offset) {
  const bodies = `.body[data-number="${CSS.escape(number)}"]`;
  const loaded = messages.querySelector(`${bodies}[data-start="${offset}"]`);
  latestLoad = null;
  if (loaded) return loaded;
  const query = new URLSearchParams(location.search);
  for (const name of ["place", "to"]) query.delete(name);
  query.set("at", number);
  query.set("from", offset);
  const load = (latestLoad = fetchPiece(`${conversationPath}/messages?${query}`));
  const { ok, nodes } = await load;
  if (load !== latestLoad) return;
  if (!ok) return announce(nodes.textContent, true);
  history.replaceState(null, "", `?${query}`);
  messages.replaceChildren(nodes);
  messages.dispatchEvent(new Event("filled"));
  watchEnds();
  return messages.querySelector(bodies);
}

/** Follow a link to a message of this conversation without leaving the page, so that Back still leads out of it. */
export async function goTo(link) {
  const query = new URL(link.href).searchParams;
  const body = await loadBody(query.get("at"), Number(query.get("from")));
  if (!body) return;
  history.replaceState(null, "", link.pathname + link.search);
  unfoldAround(body);
  arriveAt(body.closest(".message, .step"));
  if (link.dataset.edge) scrollTo(0, link.dataset.edge === "end" ? document.documentElement.scrollHeight : 0);
}

function arriveAt(target) {
  (target.matches("details") ? target.querySelector("summary") : target).focus({ preventScroll: true });
  target.scrollIntoView();
  arrival = { target, top: target.getBoundingClientRect().top };
}

/** The passage is Markdown, so some of its words, such as a link's address or a list's numbers, may not be in the page. */
function findPassage(body) {
  const { passage } = body.dataset;
  const words = (body.querySelector("ol") ? passage.replace(LIST_NUMBERS, "") : passage).match(WORDS) ?? [];
  const find = (run) => [...rangesOf(body, new RegExp(run.join("[^\\p{L}\\p{N}]*"), "gu"))];
  const [whole] = words.length ? find(words) : [];
  if (whole) return whole;
  const runs = words.slice(ANCHOR_WORDS - 1).map((_, at) => find(words.slice(at, at + ANCHOR_WORDS)));
  const anchors = runs.filter((found) => found.length === 1).flat();
  anchors[0]?.setEnd(anchors.at(-1).endContainer, anchors.at(-1).endOffset);
  return anchors[0];
}

/** The passage that a hit quoted, or else the first of the search's words. */
function revealPassage(target) {
  const body = target.querySelector("[data-passage]");
  const passage = body && findPassage(body);
  highlight("passage", passage ? [passage] : []);
  const mark = target.querySelector("mark");
  if (passage) reveal(passage);
  else if (mark) reveal(rangesOf(mark, /./gsu).next().value);
}

function save() {
  const message = messageInView();
  if (!message) return;
  const address = new URL(location);
  const target = messages.querySelector("[data-target]");
  const { top, bottom } = target?.getBoundingClientRect() ?? {};
  const isAtTarget = target?.id === `m${address.searchParams.get("at")}` && bottom > 0 && top < innerHeight;
  // Folds are closed after a reload, so a place among them is kept as the message before them.
  const anchor = isAtTarget ? target : message;
  const offset = Math.max(anchor.getBoundingClientRect().top, isAtTarget ? -Infinity : innerHeight / 4 - anchor.offsetHeight);
  const usualTurn = address.searchParams.get("at") ?? "1";
  if (isAtTarget || message.dataset.turn === usualTurn) address.searchParams.delete("place");
  else address.searchParams.set("place", message.dataset.turn);
  address.hash = "";
  history.replaceState({ anchor: anchor.id, offset }, "", address);
}

function restore() {
  const saved = document.getElementById(history.state?.anchor);
  const named = document.getElementById(`m${new URLSearchParams(location.search).get("place")}`);
  const target = messages.querySelector("[data-target]");
  if (saved) scrollBy(0, saved.getBoundingClientRect().top - history.state.offset);
  else if (named) arriveAt(named);
  else if (target) {
    arriveAt(target);
    revealPassage(target);
  }
}

export function enablePlace() {
  history.scrollRestoration = "manual";
  // Without its anchor, the address can't make the browser scroll there after we have.
  history.replaceState(history.state, "", location.pathname + location.search);
  restore();
  let saving;
  addEventListener("scroll", () => {
    clearTimeout(saving);
    saving = setTimeout(save, SAVE_MILLISECONDS);
  }, { passive: true });
}
