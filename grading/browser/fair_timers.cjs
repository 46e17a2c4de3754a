// Loaded into Playwright's driver, so that its timeouts leave out the time that a busy machine
// takes from a page. timers.py writes the file: seconds lost so far, and until when that holds.
const fs = require("node:fs");

const file = fs.openSync(process.env.FULLPASS_CLOCK_FILE, "r");
const figures = new Float64Array(2);
const wallTimeout = globalThis.setTimeout;
const clearWallTimeout = globalThis.clearTimeout;
const extensions = new WeakMap();

function fairMilliseconds() {
  fs.readSync(file, figures, 0, figures.byteLength, 0);
  const [lost, until] = figures;
  return 1000 * (Math.min(Number(process.hrtime.bigint()) / 1e9, until) - lost);
}

globalThis.setTimeout = Object.defineProperties((callback, delay, ...args) => {
  // Shorter ones are pauses between polls, and not limits.
  if (!(delay > 100)) return wallTimeout(callback, delay, ...args);
  const due = fairMilliseconds() + delay;
  const timer = wallTimeout(function fire() {
    const left = due - fairMilliseconds();
    if (left < 2) return callback(...args);
    const extension = wallTimeout(fire, Math.max(left, 10));
    extensions.set(timer, timer.hasRef() ? extension : extension.unref());
  }, delay);
  return timer;
}, Object.getOwnPropertyDescriptors(wallTimeout));

globalThis.clearTimeout = (timer) => {
  clearWallTimeout(extensions.get(timer));
  clearWallTimeout(timer);
};
