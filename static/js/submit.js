// Keeps the Submit page in step with its form: the chosen benchmark's parts, and the command.

const form = document.querySelector("[data-uploads]");
const FLAGS = ["benchmark", "model", "harness", "harness_version", "effort", "mode", "missing"];

function quoted(text) {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}

function update() {
  const values = new FormData(form);
  for (const part of form.querySelectorAll("[data-benchmark]")) part.hidden = part.dataset.benchmark !== values.get("benchmark");
  const flags = FLAGS.filter((name) => values.get(name)).map((name) => `--${name.replace("_", "-")}=${quoted(values.get(name))}`);
  if (values.has("publish")) flags.push("--publish");
  form.querySelector("[data-flags]").textContent = flags.join(" ");
}

form.addEventListener("input", update);
update();
