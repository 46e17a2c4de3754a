// Keeps the Submit page in step with its form: the chosen benchmark's parts, and the command.

const form = document.querySelector("[data-uploads]");
const FLAGS = ["benchmark", "model", "harness", "harness_version", "effort", "mode", "missing", "team"];

function quoted(text) {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}

function update() {
  const values = new FormData(form);
  const chosen = values.get("team") ?? "";
  for (const part of form.querySelectorAll("[data-benchmark]")) {
    const { benchmark, team = chosen } = part.dataset;
    part.hidden = benchmark !== values.get("benchmark") || team !== chosen;
  }
  const flags = FLAGS.filter((name) => values.get(name)).map((name) => `--${name.replace("_", "-")}=${quoted(values.get(name))}`);
  if (values.has("publish")) flags.push("--publish");
  form.querySelector("[data-flags]").textContent = flags.join(" ");
}

form.addEventListener("input", update);
update();
