const data = await (await fetch("data.json")).json();

const metric = {
  temperature: (celsius) => `${celsius}°C`,
  wind: (kmh) => `${kmh} km/h`,
  rain: (mm) => `${mm} mm`,
};
const imperial = {
  temperature: (celsius) => `${Math.round(celsius * 1.8 + 32)}°F`,
  wind: (kmh) => `${Math.round(kmh / 1.609344)} mph`,
  rain: (mm) => `${(mm / 25.4).toFixed(2)} in`,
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
