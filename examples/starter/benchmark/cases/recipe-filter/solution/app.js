const { recipes } = await (await fetch("data.json")).json();
const sort = document.querySelector("#sort");
const cuisine = document.querySelector("#cuisine");
const cuisines = [...new Set(recipes.map((recipe) => recipe.cuisine))].sort();

const orders = {
  name: (a, b) => a.name.localeCompare(b.name),
  minutes: (a, b) => a.minutes - b.minutes,
};

function card(recipe) {
  const node = document.querySelector("#card").content.cloneNode(true);
  node.querySelector("h2").textContent = recipe.name;
  node.querySelector(".cuisine").textContent = recipe.cuisine;
  node.querySelector(".summary").textContent = recipe.summary;
  node.querySelector(".minutes").textContent = `${recipe.minutes} min`;
  return node;
}

function render() {
  const shown = recipes
    .filter((recipe) => !cuisine.value || recipe.cuisine === cuisine.value)
    .sort(orders[sort.value]);
  const count = shown.length;
  document.querySelector("#recipes").replaceChildren(...shown.map(card));
  document.querySelector("#count").textContent = `${count} ${count === 1 ? "recipe" : "recipes"}`;
}

cuisine.append(...cuisines.map((name) => new Option(name)));
// The remembered cuisine may have left the menu since the last visit.
const remembered = localStorage.getItem("cuisine");
if (cuisines.includes(remembered)) cuisine.value = remembered;

cuisine.addEventListener("change", () => {
  localStorage.setItem("cuisine", cuisine.value);
  render();
});
sort.addEventListener("change", render);
render();
