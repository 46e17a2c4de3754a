"""Tiny tasks with known verdicts, and one grading of each under seeded starvation and kills."""

import random
import re
import threading
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from fullpass_formats.benchmarks.benchmark_folder import read_task
from fullpass_formats.benchmarks.task_settings import Server
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.verdicts import encode
from grading.local.batch import Batch
from grading.options import GradingOptions
from tests import containers, suite_runs
from tests.factories import write_files
from tests.grading.trouble import (
    SHELF,
    TIGHT_TASK,
    busy_machine,
    kill_matching,
    kill_sandbox_of,
    own_processes,
)

CHECKS = """from playwright.sync_api import expect
def criterion_1(page):
    page.click("button")
    expect(page.locator("output")).to_have_text("done", timeout=700)
"""
PAGE = """<output>0</output><button onclick="{click}">Go</button><script>
const load = async () => document.querySelector("output").value = await (await fetch("a")).text()
</script>"""
WORKING, IDLE, HANGING = (PAGE.format(click=click) for click in ("load()", "", "for (;;);"))
SERVER = """require("http").createServer((request, reply) => request.url == "/a"
  ? {answer} : reply.setHeader("content-type", "text/html").end(`{page}`)
).listen(process.env.PORT)"""
BUILD = """const fs = require("fs");
fs.mkdirSync("dist");
fs.copyFileSync("page.html", "dist/index.html");
setTimeout(() => {ending}, 400);"""

# What can be killed, as patterns for the command line.
VICTIMS = {
    "renderer": r"--type=renderer",
    "browser service": r"--type=(gpu-process|utility)",
    "zygote": r"--type=zygote",
    "browser": r"^\S*chrom\S* (?!.*--type=).*--remote-debugging-pipe",
    "driver": r"run-driver",
    "checks": r"^\S*python\S* .*grading\.checks\.program",
    "build": r"^node build\.js",
    "server": r"^node server\.js",
    "tests": r"^python -m pytest",
}
_OF_PAGES = ("renderer", "zygote", "browser service", "browser", "driver", "checks")
# Submitted code could kill these itself, so only the death of their whole sandbox is not its fault.
_SUBMITTED = ("build", "server", "tests")


@dataclass(frozen=True)
class Case:
    name: str
    task: Task
    app: object
    expected: str
    victims: tuple[str, ...] = ()


@dataclass
class Record:
    number: int
    case: str
    expected: str
    found: str = ""
    starved: bool = False
    killed: list[str] = field(default_factory=list)
    retries: list[str] = field(default_factory=list)


def cases(folder):
    page_folder = write_files(folder / "page", {"checks.py": CHECKS, "project/notes.txt": ""})
    page = Task("page", page_folder, "Load it.", ("It loads.",), frozenset({1}))
    served = replace(page, server=Server(command="node server.js"))
    suite = read_task(suite_runs.benchmark_folder(folder / "suite") / "cases/cart-1")
    suite = replace(suite, tests=suite.tests.model_copy(update={"seconds": 4}))

    def static(name, html, expected):
        app = write_files(folder / name, {"index.html": html, "a": "done"})
        return Case(name, page, app, expected, _OF_PAGES)

    def built(name, ending, expected):
        manifest = '{"scripts": {"build": "node build.js"}}'
        files = {"package.json": manifest, "page.html": WORKING}
        app = write_files(folder / name, files | {"build.js": BUILD.format(ending=ending)})
        return Case(name, page, app, expected, ("build",))

    def server(name, answer, expected):
        app = write_files(folder / name, {"server.js": SERVER.format(answer=answer, page=WORKING)})
        return Case(name, served, app, expected, ("server", "server", "renderer", "browser"))

    def patched(name, line, expected):
        patch = write_files(folder / name, {"a.patch": suite_runs.patch(line)}) / "a.patch"
        return Case(name, suite, patch, expected, ("tests",))

    def tight(name, answer, expected):
        task = read_task(write_files(folder / "tight", TIGHT_TASK))
        app = write_files(folder / name, {"shelf.py": SHELF.format(answer)})
        return Case(name, task, app, expected)

    def contained(name, source, expected):
        task = read_task(containers.write_task(folder / "sums"))
        return Case(name, task, write_files(folder / name, {"sums.py": source}), expected)

    return [
        static("correct page", WORKING, "graded P"),
        static("wrong page", IDLE, "graded F"),
        static("hanging page", HANGING, "graded F"),
        built("correct build", 'fs.writeFileSync("dist/a", "done")', "graded P"),
        built("failing build", "process.exit(1)", "build_failed F"),
        built("build that kills itself", 'process.kill(process.pid, "SIGKILL")', "build_failed F"),
        server("correct server", 'reply.end("done")', "graded P"),
        server("crashing server", "process.exit(1)", "graded F"),
        patched("correct patch", "return sum(prices)", "graded PP"),
        patched("wrong patch", "return max(prices)", "graded FP"),
        patched("patch that kills its tests", "import os; os.kill(os.getpid(), 9)", "graded FF"),
        patched("hanging patch", "import time; time.sleep(600)", "app_timeout FF"),
        tight("correct code with a tight timeout", 1, "graded P"),
        tight("wrong code with a tight timeout", 2, "graded F"),
        contained("correct files in a container", containers.RIGHT, "graded PP"),
        contained("half-right files in a container", containers.HALF_RIGHT, "graded PF"),
    ]


def grade(case, cache, retries):
    """As `fullpass grade` does it, which tries a task again after a fault of ours."""
    options = GradingOptions(page_seconds=3, build_cache=str(cache))
    result = Batch(options, 1, retries.append).grade(case.task, case.app)
    return f"{result.outcome} {encode(result.verdicts)}"


def grade_disturbed(case, cache, seed, number):
    """Call this in a process that grades nothing else, since it kills among all descendants."""
    chance = random.Random(f"{seed} {number}")
    record = Record(
        number, case.name, case.expected, starved=chance.random() < 0.3 or not case.victims
    )
    kills = [
        (chance.choice(case.victims), chance.uniform(0, 0.4), chance.random())
        for _ in range(chance.choice((0, 1, 1, 1, 2) if record.starved else (1, 1, 2)))
        if case.victims
    ]
    finished = threading.Event()
    killer = threading.Thread(target=_kill_in_turn, args=(kills, record.killed, finished))
    with ExitStack() as stack:
        if record.starved:
            stack.enter_context(busy_machine(chance.choice((2, 4, 8)), chance.randint(3, 12)))
        killer.start()
        stack.callback(killer.join)
        stack.callback(finished.set)
        try:
            record.found = grade(case, cache, record.retries)
        except Exception as error:
            record.found = f"{error!r} {getattr(error, 'detail', '')[-2000:]}"
    return record


def _kill_in_turn(kills, killed, finished):
    """Wait for a process of each kind, and kill one of that kind a moment later."""
    for kind, delay, position in kills:
        victims = []
        while not victims:
            if finished.wait(delay if _commands_of(kind) else 0.05):
                return
            if commands := _commands_of(kind):
                kill = kill_sandbox_of if kind in _SUBMITTED else kill_matching
                victims = kill(commands[int(position * len(commands))].__eq__)
        killed.append(kind)


def _commands_of(kind):
    return [command for command in own_processes().values() if re.search(VICTIMS[kind], command)]
