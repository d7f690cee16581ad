// The server renders everything. These modules only fetch its pieces and handle keys.

import { enableCopying } from "./feedback.js";
import { enableConversation } from "./conversation.js";
import { enableKeys } from "./keys.js";
import { enableLoading } from "./loading.js";
import { enableSearch } from "./search.js";

// The cookie is set now, so take the token out of the URL before someone copies it.
const address = new URL(location);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

const wide = matchMedia("(width > 52rem)");
function unfoldIfWide() {
  for (const details of document.querySelectorAll("[data-wide-open]")) details.open ||= wide.matches;
}
wide.addEventListener("change", unfoldIfWide);
unfoldIfWide();

// Choosing a value submits its form. Typing changes a field at every key, though, so it needs Enter.
for (const form of document.querySelectorAll("[data-submits]")) {
  let typing = false;
  form.addEventListener("keydown", (event) => {
    typing = true;
    setTimeout(() => (typing = false));
    if (event.key === "Enter") form.requestSubmit();
  });
  form.addEventListener("change", () => typing || form.requestSubmit());
}

enableCopying();
enableKeys();
enableLoading();
if (document.getElementById("search")) enableSearch();
if (document.querySelector(".conversation")) enableConversation();
