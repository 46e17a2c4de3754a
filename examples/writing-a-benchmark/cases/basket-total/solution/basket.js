for (const { name, price } of items) {
  const row = document.createElement("li");
  row.textContent = `${name}: $${price.toFixed(2)}`;
  document.querySelector("#items").append(row);
}

const total = document.createElement("p");
total.textContent = `Total: $${items.reduce((sum, item) => sum + item.price, 0).toFixed(2)}`;
document.body.append(total);
