const data = await (await fetch("data.json")).json();
const picker = document.querySelector("#zone");

const DAY = { weekday: "long", day: "numeric", month: "long" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const format = (start, parts) => new Date(start).toLocaleString("en-GB", { ...parts, timeZone: picker.value });

function render() {
  const days = Map.groupBy(data.sessions, (session) => format(session.start, DAY));
  const item = ({ start, title, room }) => `
    <li>
      <time datetime="${start}">${format(start, CLOCK)}</time>
      <strong>${title}</strong>
      <span>${room}</span>
    </li>`;
  document.querySelector("#schedule").innerHTML = [...days]
    .map(([day, sessions]) => `<h2>${day}</h2><ul>${sessions.map(item).join("")}</ul>`)
    .join("");
  document.querySelector("#zone-note").textContent = `All times are in ${picker.selectedOptions[0].text}.`;
}

picker.append(...data.zones.map((zone) => new Option(zone.label, zone.timeZone)));
const saved = localStorage.getItem("zone");
picker.value = data.zones.some((zone) => zone.timeZone === saved) ? saved : "UTC";
picker.addEventListener("change", () => {
  localStorage.setItem("zone", picker.value);
  render();
});
render();
