const shop = await (await fetch("data.json")).json();
const money = (cents) => `$${(cents / 100).toFixed(2)}`;

function row(item) {
  const node = document.querySelector("#item").content.cloneNode(true);
  node.querySelector(".glaze").style.background = item.glaze;
  node.querySelector("h2").textContent = item.name;
  node.querySelector(".price").textContent = `${money(item.priceCents)} each`;
  const quantity = node.querySelector("input");
  quantity.value = item.quantity;
  quantity.setAttribute("aria-label", `Quantity of ${item.name}`);
  quantity.addEventListener("input", () => {
    item.quantity = Math.max(0, Math.floor(quantity.valueAsNumber) || 0);
    renderSummary();
  });
  return node;
}

function renderSummary() {
  const subtotal = shop.items.reduce((sum, item) => sum + item.priceCents * item.quantity, 0);
  document.querySelector("#subtotal").textContent = money(subtotal);
  document.querySelector("#shipping").textContent = money(shop.shippingCents);
  document.querySelector("#total").textContent = money(subtotal + shop.shippingCents);
}

document.querySelector("#items").append(...shop.items.map(row));
renderSummary();
