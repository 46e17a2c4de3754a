const data = await (await fetch("data.json")).json();
const price = (service) => `£${service.price.toFixed(Number.isInteger(service.price) ? 0 : 2)}`;
const isExpress = (service) => service.hours <= 2;

document.querySelector("#services").innerHTML = data.services
  .map((service) => `
    <article class="service">
      <h2>${service.name}</h2>
      ${isExpress(service) ? '<span class="tag">Express</span>' : ""}
      <p>${service.description}</p>
      <p>Delivered within ${service.hours} h</p>
      <p class="price">${price(service)}</p>
      <button type="button" value="${service.name}">Book</button>
    </article>`)
  .join("");

for (const button of document.querySelectorAll(".service button")) {
  button.addEventListener("click", () => {
    document.querySelector("#booking").textContent = `${button.value} is in your basket.`;
  });
}
