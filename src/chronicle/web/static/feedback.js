// Status messages, for the screen and for screen readers.

const status = document.getElementById("status");
let hiding;

export function announce(text, visibly = false) {
  status.textContent = text;
  status.classList.toggle("shown", visibly);
  clearTimeout(hiding);
  hiding = setTimeout(() => status.classList.remove("shown"), 1800);
}

export function enableCopying() {
  document.addEventListener("click", async (event) => {
    const source = event.target.closest("[data-copy]")?.previousElementSibling;
    if (!source) return;
    try {
      await navigator.clipboard.writeText(source.textContent);
      announce("Copied", true);
    } catch {
      // Over plain HTTP, only loopback has a clipboard.
      source.hidden = false;
      getSelection().selectAllChildren(source);
      announce("Selected: copy it with Ctrl+C", true);
    }
  });
}
