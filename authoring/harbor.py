"""Write what an agent may see of a benchmark as Harbor tasks. Grading stays in Fullpass."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from authoring.convert.converter import write_harbor_task, write_json
from authoring.open_tasks import OpenBenchmark
from fullpass_formats.benchmarks.harbor_config import CONFIG_FILE
from fullpass_formats.benchmarks.harbor_tasks import is_public, public_config
from fullpass_formats.benchmarks.task_files import write_starting_files
from fullpass_formats.benchmarks.task_folder import read_npm_lock
from fullpass_formats.benchmarks.task_settings import NPM_LOCK_FILE, Environment
from fullpass_formats.benchmarks.tasks import Caps, Task
from fullpass_formats.files.trees import list_folder, read_exact, write_tree
from fullpass_formats.importers.formats.harbor_trials import UNGRADED_REWARD
from fullpass_formats.problems import InvalidInput, Problem, ProblemList
from fullpass_formats.runs.harbor_attempts import APP_ARTIFACT
from fullpass_formats.runs.harbor_jobs import exported_folder, exported_name
from fullpass_formats.text_files import read_text, read_toml

_APP, _PACKAGES = "/app", "/opt/packages"
_DEFAULT_IMAGE = "node:22-bookworm"
_VERIFIER = f"""\
#!/bin/sh
# Harbor needs a reward, and this one is no score. Run `fullpass harbor collect` on the job.
echo '{json.dumps({UNGRADED_REWARD: 0})}' > /logs/verifier/reward.json
"""
# As in grading: the image may hold the project already, built, and its files are kept.
_PROJECT = ".fullpass-project"
_ONTO_IMAGE = f"""\
COPY {_PROJECT}/ /tmp/{_PROJECT}/
RUN [ "$PWD" != / ] && [ "$PWD" != "$GOPATH" ] || \\
    {{ mkdir -p /project && cd /project; }} && \\
    tar -cf - -C /tmp/{_PROJECT} . | tar -xf - --skip-old-files"""
_IN_IMAGE = "The project is in the working directory, or in /project if that is / or $GOPATH."


def export_tasks(benchmark: OpenBenchmark, out: Path) -> list[Problem]:
    """Write a folder for each task. Returns warnings of files that were left out."""
    warnings = ProblemList()
    with new_folder(out) as draft:
        for task in benchmark.tasks:
            if task.harbor:
                _copy_harbor_task(task, benchmark.caps, draft / task.id)
            else:
                warnings.extend(_left_out(task))
                _write_task(task, benchmark.caps, draft / exported_folder(task.id))
    return warnings.listed()


def _copy_harbor_task(task: Task, caps: Caps, folder: Path) -> None:
    files = {path: file for path, file in read_exact(task.folder).items() if is_public(path)}
    write_tree(
        {path: file for path, file in files.items() if path != CONFIG_FILE}, folder, exact=True
    )
    config = public_config(read_toml(task.folder / CONFIG_FILE, CONFIG_FILE))
    if caps.seconds and "steps" not in config:
        config.setdefault("agent", {})["timeout_sec"] = caps.seconds
    write_harbor_task(folder, "", config, {"tests/test.sh": _VERIFIER})


def _left_out(task: Task) -> Iterator[Problem]:
    if task.repository:
        return
    place = f"cases/{task.id}/project"
    if task.starting_app.is_symlink():
        message = "This is a link, which could lead to criteria. Put a copy of the app here."
        raise InvalidInput.because("escaping_link", message, place)
    for warning in list_folder(task.starting_app).warnings:
        yield Problem(warning.code, warning.message, f"{place}/{warning.path or ''}")


def _write_task(task: Task, caps: Caps, folder: Path) -> None:
    context = folder / "environment"
    config: dict[str, object] = {"schema_version": "1.4", "metadata": {"fullpass_task": task.id}}
    if task.needs_engine:
        # Its image may hold built files, so its changes come back as a layer, and not as a folder.
        lines, preamble = [_image(task, context), _ONTO_IMAGE], _IN_IMAGE
        write_starting_files(task, context / _PROJECT)
    else:
        write_starting_files(task, context / "app")
        lines = [*_languages(task, context), f"WORKDIR {_APP}", f"COPY app/ {_APP}/"]
        preamble = f"The app is in {_APP}."
        config["task"] = {"name": exported_name(task.id)}
        config["artifacts"] = [
            {"source": _APP, "destination": APP_ARTIFACT, "exclude": ["node_modules", ".git"]}
        ]
    if caps.seconds:
        config["agent"] = {"timeout_sec": caps.seconds}
    (context / "Dockerfile").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    # The request comes second, because Harbor drops a leading line that looks like a canary.
    instruction = f"{preamble} Change it there, as this request asks.\n\n{task.request}"
    write_harbor_task(folder, instruction, config, {"tests/test.sh": _VERIFIER})


def _image(task: Task, context: Path) -> str:
    """The start of a Dockerfile. The files beside a task's own are copied, unless any is hidden."""
    assert task.environment, "The task names an image or a Dockerfile."
    if not task.environment.dockerfile:
        return f"FROM {task.environment.image}"
    dockerfile = (task.folder / task.environment.dockerfile).resolve()
    hidden = (task.hidden_folder.resolve(), task.solution_folder.resolve())
    if any(
        top.is_relative_to(dockerfile.parent) or dockerfile.is_relative_to(top) for top in hidden
    ):
        write_starting_files(task, context / "project")
    else:
        write_tree(read_exact(dockerfile.parent), context, exact=True)
        (context / "Dockerfile").unlink(missing_ok=True)
    return read_text(dockerfile)


def _languages(task: Task, context: Path) -> Iterator[str]:
    """The lines of a Dockerfile. The files that they copy are written to `context`."""
    environment = task.environment or Environment()
    # The task names the oldest Node that will do, so the last of that line is taken.
    node = f"node:{environment.node.partition('.')[0]}" if environment.node else _DEFAULT_IMAGE
    if not environment.python:
        yield f"FROM {node}"
    else:
        yield f"FROM python:{environment.python}"
        if environment.node:
            yield f"COPY --from={node} /usr/local/ /usr/local/"
    if environment.pip:
        flags = [] if environment.pip_dependencies else ["--no-deps"]
        yield f"RUN pip install --no-cache-dir {shlex.join([*flags, *environment.pip])}"
    if environment.npm:
        (context / "packages").mkdir()
        write_json(context / "packages/package.json", {"dependencies": environment.npm})
        if lock := read_npm_lock(task):
            write_json(context / "packages" / NPM_LOCK_FILE, lock)
        yield f"COPY packages/ {_PACKAGES}/"
        yield f"RUN cd {_PACKAGES} && npm install --ignore-scripts"
        if scripts := environment.install_scripts:
            yield f"RUN cd {_PACKAGES} && npm rebuild {shlex.join(scripts)}"
        # Node looks for packages in every folder above the app.
        yield f"RUN ln -s {_PACKAGES}/node_modules /node_modules"
        yield "ENV PATH=/node_modules/.bin:$PATH"


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A scratch folder that becomes `out` on success. A partial export would look complete."""
    place = out.resolve()
    try:
        if place.exists() and (not place.is_dir() or any(place.iterdir())):
            message = "There is something here already. Give a new or empty folder."
            raise InvalidInput.because("unwritable", message, str(out))
        place.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".fullpass-", dir=place.parent) as scratch:
            (draft := Path(scratch, "draft")).mkdir()
            yield draft
            draft.replace(place)
    except OSError as error:
        message = f"Nothing was written: {error}."
        raise InvalidInput.because("unwritable", message, str(out)) from error
