// Keeps the page of an unfinished run or launch current. That of a finished one does not load this.

const region = document.querySelector("[data-live]");
const statusIn = (root) => root.querySelector("[data-status]").dataset.status;
const PAUSE_MS = ["stalled", "paused"].includes(statusIn(region)) ? 10000 : 1500;
let shown;

async function refresh() {
  const response = await fetch(region.dataset.live);
  // The viewer has signed out, say; the whole page explains that.
  if ([401, 404].includes(response.status)) return location.reload();
  if (!response.ok) return;
  const html = await response.text();
  if (html === shown) return;
  shown = html;
  const next = new DOMParser().parseFromString(html, "text/html").body;
  // A new state also changes the buttons and facts outside the region.
  if (statusIn(next) !== statusIn(region)) return location.reload();
  const focusedLink = region.querySelector("a:focus")?.href;
  region.replaceChildren(...next.childNodes);
  [...region.querySelectorAll("a")].find((link) => link.href === focusedLink)?.focus({ preventScroll: true });
}

async function poll() {
  // A lost connection is no reason to stop: the next turn tries again.
  if (!document.hidden) await refresh().catch(() => {});
  setTimeout(poll, PAUSE_MS);
}

setTimeout(poll, PAUSE_MS);
