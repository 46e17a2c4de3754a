const data = await (await fetch("data.json")).json();

const dishCard = (dish) => `
  <article class="dish">
    <h3>${dish.name}</h3>
    <span class="price">£${dish.price}</span>
    <p>${dish.ingredients.join(", ")}</p>
  </article>`;

document.querySelector("#menu").innerHTML = data.courses
  .map((course) => `<section><h2>${course.name}</h2>${course.dishes.map(dishCard).join("")}</section>`)
  .join("");
