const data = await (await fetch("data.json")).json();

const units = {
  temperature: (celsius) => `${celsius}°C`,
  wind: (kmh) => `${kmh} km/h`,
  rain: (mm) => `${mm} mm`,
};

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

render();
