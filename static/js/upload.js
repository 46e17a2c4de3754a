// Sends the form's archive in parts, so that a dropped connection or a reload loses at most one.

const form = document.querySelector("[data-uploads]");
const { archive, benchmark, csrfmiddlewaretoken } = form.elements;
const button = form.querySelector("[type=submit]");
const bar = form.querySelector("progress");
const status = form.querySelector("[data-upload-status]");
const LONGEST_PAUSE_SECONDS = 30;
const SILENCE_MS = 120_000;
const ATTEMPTS = 30;
const HASHED_AT_ONCE = 2 ** 23;
const PASSING_FAULTS = [0, 408, 500, 502, 503, 504];
const hints = new Map([...form.querySelectorAll(".note[id$=-help]")].map((help) => [help, help.textContent]));

class Refusal extends Error {
  constructor(errors) {
    super(errors[0].message);
    this.errors = errors;
  }
}

function say(text, kind = "note") {
  status.className = kind;
  status.textContent = text;
}

// Unlike fetch, XMLHttpRequest reports how much has been sent. A lost connection has the status 0.
function attempt(method, path, body, onSent) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    let watchdog;
    const heard = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => request.abort(), SILENCE_MS);
    };
    request.open(method, form.dataset.uploads + path);
    request.responseType = "json";
    request.setRequestHeader("X-CSRFToken", csrfmiddlewaretoken.value);
    request.upload.onprogress = (event) => {
      heard();
      onSent?.(event.loaded);
    };
    request.onloadend = () => {
      clearTimeout(watchdog);
      resolve(request);
    };
    heard();
    request.send(body);
  });
}

async function call(...request) {
  for (let tries = 1; tries <= ATTEMPTS; tries++) {
    const { status: code, response } = await attempt(...request);
    if (response && (code === 409 || !response.errors)) return response;
    if (code === 401) throw new Error("You are no longer signed in. Reload this page, and upload the file again.");
    if (!PASSING_FAULTS.includes(code) && response?.errors?.[0].code !== "part_cut") {
      throw response ? new Refusal(response.errors) : new Error(`The site refused the upload (HTTP ${code}).`);
    }
    const pause = Math.min(2 ** (tries - 1), LONGEST_PAUSE_SECONDS);
    say(`The connection was lost. Trying again in ${pause} s.`, "notice warning");
    await new Promise((resolve) => setTimeout(resolve, pause * 1000));
  }
  throw new Error("The site cannot be reached. Upload the file again within a day to resume.");
}

// Browsers cannot take a SHA-256 piece by piece, so this is a quick hash of the whole file. It
// leaves out the name and the date, which a copy does not keep.
async function keyOf(file) {
  let [low, high] = [1, 2];
  for (let start = 0; start < file.size; start += HASHED_AT_ONCE) {
    say(`Reading the file: ${Math.floor((100 * start) / file.size)}%`);
    const bytes = new Uint8Array(await file.slice(start, start + HASHED_AT_ONCE).arrayBuffer());
    const words = new Int32Array(Math.ceil(bytes.length / 4));
    new Uint8Array(words.buffer).set(bytes);
    for (let n = 0; n < words.length; n++) {
      low = Math.imul(low ^ words[n], 0x85ebca6b);
      low ^= low >>> 15;
      high = Math.imul(high ^ low, 0xc2b2ae35);
      high ^= high >>> 13;
    }
  }
  return `${low} ${high}`;
}

function showProgress(sent, size) {
  const mebibytes = (bytes) => (bytes / 2 ** 20).toFixed(1);
  Object.assign(bar, { hidden: false, max: size, value: sent });
  bar.setAttribute("aria-valuetext", `${mebibytes(sent)} of ${mebibytes(size)} MiB`);
}

async function upload(file) {
  const fields = new FormData(form);
  fields.delete("archive");
  fields.delete("csrfmiddlewaretoken");
  fields.set("version", fields.get(`version-of-${benchmark.value}`));
  fields.set("file_name", file.name.slice(0, 255));
  fields.set("size", file.size);
  fields.set("key", await keyOf(file));
  let { run, offset, part_size: partSize } = await call("POST", "", fields);
  const isRepeat = (reply) => reply.warnings.some(({ code }) => code === "repeat");
  const wasSentBefore = isRepeat(run);
  // After a reload, the site fills the form in again, and only for the upload's owner.
  history.replaceState(null, "", `?resume=${run.id}`);
  while (offset < file.size) {
    showProgress(offset, file.size);
    say(`Uploading: ${Math.floor((100 * offset) / file.size)}%`);
    // Read here, so that a file that was changed or removed is not taken for a lost connection.
    const part = await file.slice(offset, offset + partSize).arrayBuffer();
    const onSent = (sent) => showProgress(offset + sent, file.size);
    ({ offset } = await call("PUT", `${run.id}/parts/${offset}/`, new Blob([part]), onSent));
  }
  showProgress(file.size, file.size);
  say("Finishing the upload.");
  ({ run } = await call("POST", `${run.id}/finish/`));
  // The path alone: behind a proxy, the site may not know its own scheme and host.
  location.assign(new URL(run.url).pathname + (wasSentBefore || isRepeat(run) ? "?repeat" : ""));
}

function showErrors(errors) {
  for (const field of form.querySelectorAll("[aria-invalid]")) {
    const help = document.getElementById(`${field.id}-help`);
    field.removeAttribute("aria-invalid");
    Object.assign(help, { className: "note", textContent: hints.get(help) ?? "" });
  }
  const general = [];
  for (const { path, message } of errors) {
    const name = path === "size" ? "archive" : path;
    const help = document.getElementById(`${name}-help`);
    if (help) {
      Object.assign(help, { className: "field-error", textContent: message });
      form.elements[name].setAttribute("aria-invalid", "true");
    } else general.push(path === "version" ? `${message} Then reload this page.` : message);
  }
  say(general.join(" "), "notice error");
  form.querySelector("[aria-invalid]")?.focus();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  showErrors([]);
  button.disabled = true;
  try {
    await upload(archive.files[0]);
  } catch (error) {
    bar.hidden = true;
    showErrors(error.errors ?? [error]);
  } finally {
    button.disabled = false;
  }
});

// Anywhere on the page, since a near miss would make the browser leave it for the file.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.toggle("dragging", type === "dragover");
    if (type !== "drop" || button.disabled) return;
    const { files, items } = event.dataTransfer;
    if (files.length === 1 && !items[0].webkitGetAsEntry()?.isDirectory) archive.files = files;
    else showErrors([{ path: "archive", message: "Drop one file. For a folder, use `fullpass submit`." }]);
  });
}

// An upload can be resumed with no quota left, and the API refuses a new one before its first byte.
button.disabled = false;
