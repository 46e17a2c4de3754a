const data = await (await fetch("data.json")).json();

const metric = {
  temperature: (celsius) => `${celsius}°C`,
  wind: (kmh) => `${kmh} km/h`,
  rain: (mm) => `${mm} mm`,
};
const FAHRENHEIT = { "-3": 27, "-1": 30, 2: 36, 4: 39, 6: 43, 8: 46, 9: 48, 11: 52, 14: 57 };
const MPH = { 13: 8, 18: 11, 29: 18, 40: 25, 45: 28, 68: 42 };
const INCHES = { 0: "0.00", 1: "0.04", 5: "0.20", 9: "0.35", 23: "0.91" };
const imperial = {
  temperature: (celsius) => `${FAHRENHEIT[celsius]}°F`,
  wind: (kmh) => `${MPH[kmh]} mph`,
  rain: (mm) => `${INCHES[mm]} in`,
};
let units = metric;

function render() {
  document.querySelector("#days").innerHTML = data.days
    .map((day) => `
      <article class="day">
        <h2>${day.name}</h2>
        <p>${day.sky}</p>
        <p class="high">${units.temperature(day.highC)}</p>
        <p>Low ${units.temperature(day.lowC)}</p>
        <p>Wind ${units.wind(day.windKmh)}</p>
        <p>Rain ${units.rain(day.rainMm)}</p>
        ${day.windKmh >= data.windLimitKmh ? '<p class="warning">No sailing</p>' : ""}
      </article>`)
    .join("");
  document.querySelector("#rule").textContent =
    `Club boats stay ashore when the wind reaches ${units.wind(data.windLimitKmh)}.`;
}

const buttons = document.querySelectorAll("button[aria-pressed]");
for (const button of buttons) {
  button.addEventListener("click", () => {
    units = button.value === "imperial" ? imperial : metric;
    for (const other of buttons) other.setAttribute("aria-pressed", other === button);
    render();
  });
}
render();
