const { parts } = await (await fetch("data.json")).json();
const search = document.querySelector("#search");
const dollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
const day = new Intl.DateTimeFormat("en-US", { dateStyle: "medium", timeZone: "UTC" });

function row(part) {
  const node = document.createElement("tr");
  node.insertCell().textContent = part.name;
  for (const text of [part.stock, dollars.format(part.price), day.format(new Date(part.delivery))]) {
    Object.assign(node.insertCell(), { textContent: text, className: "number" });
  }
  return node;
}

function render() {
  const query = search.value.trim().toLowerCase();
  const shown = parts.filter((part) => part.name.toLowerCase().includes(query));
  document.querySelector("tbody").replaceChildren(...shown.map(row));
}

search.addEventListener("input", render);
render();
