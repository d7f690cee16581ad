// Search as you type. The URL always matches what is on the screen.

import { announce } from "./feedback.js";
import { fetchPiece, watchEnds } from "./loading.js";

const RETRY_MILLISECONDS = 2000;

export function enableSearch() {
  const form = document.getElementById("search");
  const results = document.getElementById("results");
  const query = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value)).toString();
  let shown = query();
  let running = null;
  let retrying;

  // One request at a time: the server can't abandon a search, and keys come faster than answers.
  async function catchUp() {
    results.ariaBusy = "true";
    while (shown !== query()) {
      shown = query();
      const { nodes } = await fetchPiece(`/results?${shown}`);
      results.replaceChildren(nodes);
    }
    results.ariaBusy = null;
    history.replaceState(null, "", shown ? `/?${shown}` : "/");
    document.title = `${form.elements.q.value.trim() || "Search"} · Chronicle`;
    announce(results.querySelector("[data-summary]")?.textContent ?? "");
    watchEnds();
    retryWhileIndexing();
  }

  function update() {
    showFiltersInForce();
    if (shown !== query() && form.checkValidity()) running ??= catchUp().finally(() => (running = null));
    return running;
  }

  function retryWhileIndexing() {
    clearTimeout(retrying);
    if (!results.querySelector("[data-behind]")) return;
    retrying = setTimeout(() => {
      if (results.contains(document.activeElement) || scrollY || document.hidden) return retryWhileIndexing();
      shown = null;
      update();
    }, RETRY_MILLISECONDS);
  }

  function showFiltersInForce() {
    const fields = [...form.querySelectorAll(".field > *")];
    const count = fields.filter((field) => field.classList.toggle("in-force", Boolean(field.value))).length;
    form.querySelector("summary").textContent = count ? `Filters (${count})` : "Filters";
  }

  async function offerTopics() {
    const { nodes } = await fetchPiece(`/topics?${new URLSearchParams({ project: form.elements.project?.value ?? "" })}`);
    const topics = [...nodes.querySelectorAll("[data-topic]")].map((topic) => new Option(topic.dataset.topic));
    form.elements.topic.list.replaceChildren(...topics);
  }

  form.addEventListener("input", update);
  form.elements.topic.addEventListener("focus", offerTopics);
  form.elements.q.addEventListener("keydown", async (event) => {
    if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    if (results.querySelector(".problem")) shown = null;
    await update();
    results.querySelector("[data-stop]")?.focus();
  });
  form.addEventListener("submit", (event) => event.preventDefault());

  // Search for whatever was typed before this script loaded.
  if (form.elements.q.value !== form.elements.q.defaultValue) shown = null;
  else form.elements.q.setSelectionRange(form.elements.q.value.length, form.elements.q.value.length);
  update();
  retryWhileIndexing();
}
