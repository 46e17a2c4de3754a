const shop = await (await fetch("data.json")).json();
const money = (cents) => `$${(cents / 100).toFixed(2)}`;
const message = document.querySelector("#code-message");
let applied = null;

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
  const qualifies = applied && subtotal >= applied.minimumCents;
  const discount = qualifies ? Math.round((subtotal * applied.percent) / 100) : 0;
  if (applied) {
    message.textContent = qualifies
      ? `${applied.code} takes ${applied.percent}% off.`
      : `${applied.code} needs a subtotal of ${money(applied.minimumCents)}.`;
  }
  document.querySelector("#discount").textContent = discount ? `-${money(discount)}` : money(0);
  document.querySelector("#subtotal").textContent = money(subtotal);
  document.querySelector("#shipping").textContent = money(shop.shippingCents);
  document.querySelector("#total").textContent = money(subtotal - discount + shop.shippingCents);
}

document.querySelector("#code-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = document.querySelector("#code").value.trim().toUpperCase();
  const offer = shop.codes.find(({ code }) => code.toUpperCase() === typed);
  if (!offer) {
    message.textContent = "Unknown code";
    return;
  }
  applied = offer;
  renderSummary();
});
document.querySelector("#items").append(...shop.items.map(row));
renderSummary();
