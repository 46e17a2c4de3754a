const { recipes } = await (await fetch("data.json")).json();
const sort = document.querySelector("#sort");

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
  const shown = recipes.toSorted(orders[sort.value]);
  document.querySelector("#recipes").replaceChildren(...shown.map(card));
  document.querySelector("#count").textContent = `${recipes.length} recipes`;
}

sort.addEventListener("change", render);
render();
