const data = await (await fetch("data.json")).json();
const features = { storage: "Storage", devices: "Devices", history: "File history", support: "Support" };

document.querySelector("#plans").innerHTML = data.plans
  .map((plan) => `
    <article class="plan" id="plan-${plan.id}">
      <h2>${plan.name}</h2>
      <p class="price"><b>$${plan.price}</b> a month</p>
      <p>${plan.blurb}</p>
      <button type="button" value="${plan.name}">Choose ${plan.name}</button>
    </article>`)
  .join("");

const cells = (tag, field) => data.plans.map((plan) => `<${tag}>${plan[field]}</${tag}>`).join("");
document.querySelector("#features").innerHTML =
  `<tr><th>Feature</th>${cells("th", "name")}</tr>` +
  Object.entries(features)
    .map(([field, label]) => `<tr><th scope="row">${label}</th>${cells("td", field)}</tr>`)
    .join("");

for (const button of document.querySelectorAll(".plan button")) {
  button.addEventListener("click", () => {
    document.querySelector("#choice").textContent = `You chose the ${button.value} plan.`;
  });
}
