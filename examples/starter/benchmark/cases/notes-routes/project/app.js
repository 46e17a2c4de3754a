const { notes } = await (await fetch("data.json")).json();
const start = { title: "Pick a note", body: "Choose a note from the list to read it here." };

function show(note) {
  document.querySelector("#note h2").textContent = note.title;
  document.querySelector("#note p").textContent = note.body;
  for (const entry of document.querySelector("#notes").children) {
    entry.setAttribute("aria-current", entry.dataset.slug === note.slug);
  }
}

function entry(note) {
  const button = document.createElement("button");
  button.textContent = note.title;
  button.dataset.slug = note.slug;
  button.addEventListener("click", () => show(note));
  return button;
}

document.querySelector("#notes").append(...notes.map(entry));
show(start);
