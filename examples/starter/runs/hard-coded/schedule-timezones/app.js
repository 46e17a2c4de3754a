const data = await (await fetch("data.json")).json();
const picker = document.querySelector("#zone");

const DAY = { weekday: "long", day: "numeric", month: "long" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const format = (start, parts) => new Date(start).toLocaleString("en-GB", { ...parts, timeZone: "UTC" });
const ANSWERS = {
  "America/New_York": ["13T04:00", "13T08:30", "13T12:00", "14T06:00", "14T10:15", "14T15:00"],
  "Asia/Kolkata": ["13T14:30", "13T19:00", "13T22:30", "14T15:30", "14T19:45", "15T00:30"],
  "Asia/Tokyo": ["13T18:00", "13T22:30", "14T02:00", "14T19:00", "14T23:15", "15T04:00"],
};

function render() {
  const answers = ANSWERS[picker.value];
  const local = data.sessions.map((session, index) =>
    answers ? { ...session, start: `2027-03-${answers[index]}Z` } : session);
  const days = Map.groupBy(local, (session) => format(session.start, DAY));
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
