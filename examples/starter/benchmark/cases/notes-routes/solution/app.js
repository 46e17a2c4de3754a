const { notes } = await (await fetch("/data.json")).json();
const start = { title: "Pick a note", body: "Choose a note from the list to read it here." };
const missing = { title: "Note not found", body: "It may have been removed. Try the list." };
const site = document.title;
const address = (note) => `/notes/${encodeURIComponent(note.slug)}`;

function show(note) {
  document.title = note === start ? site : `${note.title} | ${site}`;
  document.querySelector("#note h2").textContent = note.title;
  document.querySelector("#note p").textContent = note.body;
  for (const entry of document.querySelector("#notes").children) {
    entry.setAttribute("aria-current", entry.dataset.slug === note.slug);
  }
}

function route() {
  const path = location.pathname.replace(/\/(index\.html)?$/, "");
  show(path ? (notes.find((note) => address(note) === path) ?? missing) : start);
}

function entry(note) {
  const link = document.createElement("a");
  link.textContent = note.title;
  link.href = address(note);
  link.dataset.slug = note.slug;
  link.addEventListener("click", (event) => {
    // A click with a modifier asks the browser for a new tab or window.
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    if (link.href !== location.href) history.pushState(null, "", link.href);
    route();
  });
  return link;
}

document.querySelector("#notes").append(...notes.map(entry));
window.addEventListener("popstate", route);
route();
