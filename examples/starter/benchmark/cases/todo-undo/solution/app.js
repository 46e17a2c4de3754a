const { tasks } = await (await fetch("data.json")).json();
const deletions = [];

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
  const index = tasks.indexOf(task);
  tasks.splice(index, 1);
  deletions.push({ task, index });
  render();
}

function undo() {
  const { task, index } = deletions.pop();
  tasks.splice(index, 0, task);
  render();
}

function renderCount() {
  const left = tasks.filter((task) => !task.done).length;
  document.querySelector("#left").textContent = `${left} left to do`;
}

function render() {
  document.querySelector("#tasks").replaceChildren(...tasks.map(row));
  const last = deletions.at(-1);
  document.querySelector("#status").textContent = last ? `Deleted: ${last.task.title}` : "";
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
