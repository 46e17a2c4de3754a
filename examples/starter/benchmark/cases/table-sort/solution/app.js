const { parts } = await (await fetch("data.json")).json();
const search = document.querySelector("#search");
const dollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
const day = new Intl.DateTimeFormat("en-US", { dateStyle: "medium", timeZone: "UTC" });
const headers = document.querySelectorAll("th");
let sortKey = null;
let direction = 1;

function row(part) {
  const node = document.createElement("tr");
  node.insertCell().textContent = part.name;
  for (const text of [part.stock, dollars.format(part.price), day.format(new Date(part.delivery))]) {
    Object.assign(node.insertCell(), { textContent: text, className: "number" });
  }
  return node;
}

function compare(a, b) {
  const [left, right] = [a[sortKey], b[sortKey]];
  return typeof left === "number" ? left - right : left.localeCompare(right);
}

function sortBy(header) {
  direction = sortKey === header.dataset.key ? -direction : 1;
  sortKey = header.dataset.key;
  for (const other of headers) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction === 1 ? "ascending" : "descending");
  render();
}

function render() {
  const query = search.value.trim().toLowerCase();
  const shown = parts.filter((part) => part.name.toLowerCase().includes(query));
  if (sortKey) shown.sort((a, b) => direction * compare(a, b));
  document.querySelector("tbody").replaceChildren(...shown.map(row));
}

for (const header of headers) header.addEventListener("click", () => sortBy(header));
search.addEventListener("input", render);
render();
