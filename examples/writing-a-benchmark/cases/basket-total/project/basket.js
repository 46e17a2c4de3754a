for (const { name, price } of items) {
  const row = document.createElement("li");
  row.textContent = `${name}: $${price.toFixed(2)}`;
  document.querySelector("#items").append(row);
}
