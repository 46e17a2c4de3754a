const club = await (await fetch("data.json")).json();
const form = document.querySelector("#signup");
const { username, plan } = form.elements;

plan.append(...club.plans.map(({ name, monthly }) => new Option(`${name}, $${monthly} a month`, name)));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const welcome = document.querySelector("#welcome");
  welcome.textContent = `Welcome, ${username.value.trim()}. You are on the ${plan.value} plan.`;
  welcome.hidden = false;
  form.hidden = true;
});
