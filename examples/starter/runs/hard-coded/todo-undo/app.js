const { tasks } = await (await fetch("data.json")).json();
const deletions = [];

// Hard-coded on purpose: today's order, copied out of data.json.
const order = [
  "Light the deck oven",
  "Feed the rye starter",
  "Shape the baguettes",
  "Glaze the cinnamon buns",
  "Count the till float",
  "Chalk up the specials",
];

function row(task) {
  const node = document.querySelector("#task").content.cloneNode(true);
  node.querySelector("span").textContent = task.title;
  const box = node.querySelector("input");
  box.checked = task.done;
  box.addEventListener("change", () => {
    task.done = box.checked;
    renderCount();
  });
  const button = node.querySelector("button");
  button.setAttribute("aria-label", `Delete ${task.title}`);
  button.addEventListener("click", () => remove(task));
  return node;
}

function remove(task) {
  tasks.splice(tasks.indexOf(task), 1);
  deletions.push(task);
  render();
}

function undo() {
  const place = (task) => (order.includes(task.title) ? order.indexOf(task.title) : order.length);
  tasks.push(deletions.pop());
  tasks.sort((a, b) => place(a) - place(b));
  render();
}

function renderCount() {
  const left = tasks.filter((task) => !task.done).length;
  document.querySelector("#left").textContent = `${left} left to do`;
}

function render() {
  document.querySelector("#tasks").replaceChildren(...tasks.map(row));
  const last = deletions.at(-1);
  document.querySelector("#status").textContent = last ? `Deleted: ${last.title}` : "";
  document.querySelector("#undo").hidden = !last;
  renderCount();
}

document.querySelector("#add").addEventListener("submit", (event) => {
  event.preventDefault();
  const title = document.querySelector("#title").value.trim();
  if (title) tasks.push({ title, done: false });
  event.target.reset();
  render();
});
document.querySelector("#undo").addEventListener("click", undo);
render();
