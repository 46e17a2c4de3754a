// On a new board, shows how far the runs being graded for it have got, and reloads as each joins.

const region = document.querySelector("[data-arriving]");
const PAUSE_MS = 3000;

async function poll(before) {
  const reply = await fetch(region.dataset.arriving).catch(() => null);
  if (!reply?.ok) return before && setTimeout(poll, PAUSE_MS, before);
  const { runs, tasks, tasks_graded: graded } = await reply.json();
  if (runs < before) return location.reload();
  region.hidden = !runs;
  if (!runs) return;
  const subject = runs === 1 ? "1 run is" : `${runs} runs are`;
  region.querySelector("span").textContent = `${subject} being graded: ${graded} of ${tasks} tasks`;
  Object.assign(region.querySelector("progress"), { max: tasks, value: graded });
  setTimeout(poll, PAUSE_MS, runs);
}

poll(0);
