"""What each route and command is given. Every file among them grows with the site."""

import json
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import get_commands, load_command_class

from fullpass_client import cli
from fullpass_formats.benchmarks.task_folder import DRAFT_FILE
from fullpass_formats.runs.harbor_jobs import exported_name
from perf.support.planted_log import write_planted_log
from perf.support.report import table
from tests import every_route, factories
from tests.submissions.launches.offers import ASKED

ELSEWHERE = {
    "benchmark check": "perf.grading convert, whose admission it shares",
    "benchmark convert": "perf.grading convert",
    "benchmark measure": "runs tests as perf.grading suite does",
    "calibrate": "grades as perf.grading does, with a model",
    "doctor": "has no input",
    "grade": "perf.grading",
    "launch": "asks the routes under api/v1/launches/",
    "serve": "runs web and worker",
    "solve": "perf.containers and perf.gateway",
    "submit": "perf.intake",
    "web": "perf.boards",
    "worker": "perf.jobs",
}


class Forms:
    def __init__(self, site: SimpleNamespace, keys: list[str], runs: int) -> None:
        self._rows = {side: entry.row_id for side, entry in zip("ab", site.entries, strict=True)}
        self._results = table(keys, runs // 20 + 1, models=runs)
        self._run = factories.zip_bytes(factories.run_files(keys))
        folder = factories.benchmark_folder(Path("sent"), dict.fromkeys(keys, "X"))
        files = filter(Path.is_file, folder.rglob("*"))
        self._benchmark = factories.zip_bytes(
            {str(file.relative_to(folder)): file.read_text() for file in files}
        )

    def query(self, route: str) -> dict[str, Any]:
        asks_for_rows = route.endswith(("compare/", "template.csv"))
        return self._rows | {"benchmark": "demo"} if asks_for_rows else {}

    def body(self, route: str) -> dict[str, Any]:
        """Made anew for each request, which uses up its files."""
        upload = every_route.TAGS | {"size": 4, "key": "new"}
        if "import" in route:
            file = SimpleUploadedFile("results.csv", self._results)
            return {"benchmark": "demo", "harness": "H", "file": file}
        match route:
            case "submit/" | "api/v1/runs/":
                return upload | {"archive": SimpleUploadedFile("run.zip", self._run)}
            case "api/v1/uploads/batch/":
                return {"uploads": [upload]}
            case "launches/new/" | "api/v1/launches/" | "api/v1/launches/estimate/":
                return ASKED | {"repeats": 2, "budget": 10_000}
            case "maintain/benchmarks/":
                return {"slug": "sent", "archive": SimpleUploadedFile("b.zip", self._benchmark)}
            case "account/delete/":
                return {"username": "lab", "password": factories.PASSWORD}
            case "maintain/review/<uuid:id>/":
                return {"answer": "FAIL"}
        correction = {"seen": "PASS", "verdict": "FAIL"}
        return upload | correction | {"task": "b", "reason": "Why", "name": "another"}


def command_lines(keys: list[str], runs: int) -> list[str]:
    """In order, since some change the site. Their files are written into the working folder."""
    tasks = factories.benchmark_folder(Path("tasks"), dict.fromkeys(keys, "X"))
    unapproved = factories.benchmark_folder(Path("unapproved"), dict.fromkeys(keys, "X"))
    met = [{"req": "Generated.", "verdict": "PASS"}]
    files = {
        "cases.json": json.dumps([{"uuid": key, "rubrics": met} for key in keys]),
        "met.json": json.dumps([{"uuid": key, "requirements": met} for key in keys]),
        "many.csv": table(keys, runs // 20 + 1, models=runs).decode(),
        "base.csv": table(keys, runs // 50 + 1, models=1).decode(),
        "new.csv": table(keys, runs // 50 + 1, models=1).decode(),
    }
    for key in keys:
        files |= {f"{unapproved}/cases/{key}/{DRAFT_FILE}": "{}"} | _trial(key)
    factories.write_files(Path.cwd(), files)
    write_planted_log(Path("log.jsonl"), 10 * len(keys))
    lines = [
        "score --cases cases.json --results met.json",
        "compare base.csv new.csv",
        f"harbor export {tasks} --out exported",
        f"harbor collect job {tasks} --out collected",
        "curate log.jsonl --out drafts",
        f"benchmark approve {unapproved}",
        "token lab",
        "team crew --add keeper",
        "remove-second-factor member",
        "sweep",
        "clean",
        "backup site.tar.gz",
        "import many.csv --benchmark demo --harness H",
        f"benchmark add {tasks} --slug other",
        "delete-user lab",
        "restore site.tar.gz",
    ]
    covered = (*lines, *ELSEWHERE)
    forgotten = [name for name in _commands() if not any(c.startswith(name) for c in covered)]
    assert not forgotten, f"Give {forgotten} an input in perf/support/inputs.py."
    return lines


def _trial(key: str) -> dict[str, str]:
    result = {
        "task_name": exported_name(key),
        "agent_info": {"name": "codex", "version": "1", "model_info": {"name": "generated"}},
        "agent_execution": {"started_at": "2026-01-01T00:00Z", "finished_at": "2026-01-01T00:01Z"},
        "verifier_result": {"rewards": {"reward": 0}},
    }
    files = {
        "config.json": "{}",
        "result.json": json.dumps(result),
        "artifacts/manifest.json": json.dumps([{"destination": "artifacts/app", "status": "ok"}]),
        "artifacts/app/index.html": "<p>A generated attempt.</p>",
    }
    return {f"job/{key}/{name}": text for name, text in files.items()}


def _commands() -> list[str]:
    """Each command, or each of its actions where it has them."""
    names = list(cli.COMMANDS)
    for name in (name for name, app in get_commands().items() if app == "fullpass"):
        usage = load_command_class("fullpass", name).create_parser("", name).format_usage()
        actions = re.search(r"\{([\w,]+)\}\s+\.\.\.", usage)
        names += [f"{name} {action}" for action in actions[1].split(",")] if actions else [name]
    return names
