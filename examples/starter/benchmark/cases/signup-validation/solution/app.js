const club = await (await fetch("data.json")).json();
const form = document.querySelector("#signup");
const { username, email, password, plan } = form.elements;

const problems = {
  username(value) {
    const wanted = value.trim().toLowerCase();
    if (!wanted) return "Choose a username.";
    const taken = club.takenUsernames.some((name) => name.toLowerCase() === wanted);
    return taken ? "That username is taken." : "";
  },
  email(value) {
    return /^[^\s@]+@[^\s@.]+(\.[^\s@.]+)+$/.test(value) ? "" : "Enter an address like name@example.com.";
  },
  password(value) {
    const minimum = club.minPasswordLength;
    return value.length < minimum ? `Use at least ${minimum} characters.` : "";
  },
};

function validate(field) {
  const problem = problems[field.id](field.value);
  field.setAttribute("aria-invalid", Boolean(problem));
  document.querySelector(`#${field.id}-error`).textContent = problem;
  return !problem;
}

plan.append(...club.plans.map(({ name, monthly }) => new Option(`${name}, $${monthly} a month`, name)));

form.addEventListener("input", ({ target }) => {
  if (target.getAttribute("aria-invalid") === "true") validate(target);
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const invalid = [username, email, password].filter((field) => !validate(field));
  if (invalid.length) {
    invalid[0].focus();
    return;
  }
  const welcome = document.querySelector("#welcome");
  welcome.textContent = `Welcome, ${username.value.trim()}. You are on the ${plan.value} plan.`;
  welcome.hidden = false;
  form.hidden = true;
});
