"""Write a benchmark's requests and starting apps as Harbor tasks. Grading stays in Fullpass."""

import json
from pathlib import Path

import tomli_w

from authoring.harbor.names import APP_ARTIFACT, APP_IN_CONTAINER, folder_name, task_name
from authoring.harbor.output import new_folder
from authoring.open_tasks import OpenBenchmark
from fullpass_formats.benchmarks.task_files import write_starting_files
from fullpass_formats.benchmarks.tasks import Caps, Task
from fullpass_formats.files.trees import list_folder
from fullpass_formats.importers.formats.harbor_trials import UNGRADED_REWARD
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput, Problem

_DOCKERFILE = f"""\
FROM node:22-bookworm
WORKDIR {APP_IN_CONTAINER}
COPY app/ {APP_IN_CONTAINER}/
"""
_VERIFIER = f"""\
#!/bin/sh
# Harbor needs a reward, and this one is no score. Run `fullpass harbor collect` on the job.
echo '{json.dumps({UNGRADED_REWARD: 0})}' > /logs/verifier/reward.json
"""
# It comes first because Harbor drops a leading line that looks like a canary comment.
_PREAMBLE = f"The app is in {APP_IN_CONTAINER}. Change it there, as this request asks."


def export_tasks(benchmark: OpenBenchmark, out: Path) -> list[Problem]:
    """Write a folder for each task. Returns warnings of files that were left out."""
    left_out = [_left_out(task) for task in benchmark.tasks]
    warnings = ProblemList()
    with new_folder(out) as draft:
        for task, omissions in zip(benchmark.tasks, left_out, strict=True):
            folder = draft / folder_name(task.id)
            write_starting_files(task, folder / "environment/app")
            (folder / "tests").mkdir()
            for path, text in {
                "instruction.md": f"{_PREAMBLE}\n\n{task.request}\n",
                "task.toml": _settings(task, benchmark.caps),
                "environment/Dockerfile": _DOCKERFILE,
                "tests/test.sh": _VERIFIER,
            }.items():
                (folder / path).write_text(text, encoding="utf-8")
            (folder / "tests/test.sh").chmod(0o755)
            for warning in omissions:
                place = f"cases/{task.id}/project/{warning.path or ''}"
                warnings.add(warning.code, warning.message, place)
    return warnings.listed()


def _left_out(task: Task) -> list[Problem]:
    if task.repository:
        return []
    if task.starting_app.is_symlink():
        message = "This is a link, which could lead to criteria. Put a copy of the app here."
        raise InvalidInput.because("escaping_link", message, f"cases/{task.id}/project")
    return list_folder(task.starting_app).warnings


def _settings(task: Task, caps: Caps) -> str:
    settings: dict[str, object] = {
        "schema_version": "1.4",
        "task": {"name": task_name(task.id)},
        "metadata": {"fullpass_task": task.id},
        "artifacts": [
            {
                "source": APP_IN_CONTAINER,
                "destination": APP_ARTIFACT,
                "exclude": ["node_modules", ".git"],
            }
        ],
    }
    if caps.seconds:
        settings["agent"] = {"timeout_sec": caps.seconds}
    return tomli_w.dumps(settings)
