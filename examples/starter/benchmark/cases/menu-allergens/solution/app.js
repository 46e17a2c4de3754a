const data = await (await fetch("data.json")).json();
const allergens = await (await fetch("allergens.json")).json();

function allergenLine(dish) {
  const found = [...new Set(dish.ingredients.flatMap((name) => allergens[name] ?? []))].sort();
  return found.length ? `Contains: ${found.join(", ")}` : "No listed allergens";
}

const dishCard = (dish) => `
  <article class="dish">
    <h3>${dish.name}</h3>
    <span class="price">£${dish.price}</span>
    <p>${dish.ingredients.join(", ")}</p>
    <p><strong>${allergenLine(dish)}</strong></p>
  </article>`;

document.querySelector("#menu").innerHTML = data.courses
  .map((course) => `<section><h2>${course.name}</h2>${course.dishes.map(dishCard).join("")}</section>`)
  .join("");
