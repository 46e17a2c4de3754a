#!/usr/bin/env node
// Replaces pnpm and yarn during a build, when the dependencies are already installed.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const words = process.argv.slice(2);
const first = words.findIndex((word) => !word.startsWith("-"));
const flags = first < 0 ? words : words.slice(0, first);
const command = words.slice(flags.length);
const verb = ["run", "run-script", "exec", "dlx"].includes(command[0]) ? command.shift() : "";
while (command[0]?.startsWith("-")) flags.push(command.shift());
const [name, ...rest] = command;

if (/^(workspaces?|add)$/.test(name) || flags.some((flag) => /^(-[rFC]|--(filter|recursive|cwd|dir))/.test(flag))) {
  console.error("The grader runs pnpm and yarn scripts of one package only, and adds no packages.");
  process.exit(1);
}
if (!name || (!verb && ["install", "i"].includes(name))) process.exit(0);

const { scripts = {} } = fs.existsSync("package.json") ? require(path.resolve("package.json")) : {};
const isScript = !["exec", "dlx"].includes(verb) && Object.hasOwn(scripts, name);
if (!isScript && flags.includes("--if-present")) process.exit(0);

const [program, ...args] = isScript
  ? ["npm", "run", name, "--", ...rest.slice(rest[0] === "--" ? 1 : 0)]
  : command;
const done = spawnSync(program, args, { stdio: "inherit" });
if (done.error) console.error(`No script or installed program is named ${name}.`);
process.exit(done.status ?? 1);
