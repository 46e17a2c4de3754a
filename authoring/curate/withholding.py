"""Keep logs and benchmarks out of a starting app, where a harness would read them."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from authoring.curate.queries import DROPPED_FILE
from authoring.curate.screening import masked
from fullpass_formats.benchmarks.funnel import FUNNEL_FILE
from fullpass_formats.files import file_names
from fullpass_formats.files.trees import Tree

_BENCHMARK_PARTS = ("cases", "benchmark.toml", FUNNEL_FILE, DROPPED_FILE)
_TASK_FILE = re.compile(r"(?:(.+?)/)??cases/[^/]+/(?:rubric|user_queries)\.json")
_OUTPUT, _BENCHMARK, _LOGS = "this benchmark", "a benchmark", "conversation logs"


class Withheld:
    def __init__(self, out: Path, logs: Iterable[Path]) -> None:
        """`logs` are files and folders."""
        self._out = out.resolve()
        self._logs = {log.resolve() for log in logs}
        self._logs_by_size: dict[int, list[Path]] = defaultdict(list)
        for log in self._logs:
            if log.is_file() and (size := log.stat().st_size):
                self._logs_by_size[size].append(log)

    def take_from(self, tree: Tree, origin: Path) -> tuple[Tree, list[str]]:
        """The files to keep of a copy of the folder `origin`, and notes on those left out."""
        places = self._places(tree, origin.resolve())
        found: dict[Path, tuple[str, str]] = {}
        for path, file in tree.items():
            outermost_first = reversed([path, *file_names.parents(path)])
            if place := next((each for each in outermost_first if each in places), None):
                found[file] = place, places[place]
            elif file not in found and self._is_copy_of_log(file):
                found[file] = path, _LOGS
        notes = [
            f"{masked(place)} was left out, as it belongs to {what}."
            for place, what in sorted(set(found.values()))
        ]
        # Matched by the file itself, so that a link to a withheld file is withheld too.
        return {path: file for path, file in tree.items() if file not in found}, notes

    def _places(self, tree: Tree, origin: Path) -> dict[str, str]:
        """Paths in the tree, and what each belongs to."""
        places = {place: _LOGS for log in self._logs if (place := _within(log, origin))}
        benchmarks = {task[1] or "": _BENCHMARK for task in map(_TASK_FILE.fullmatch, tree) if task}
        if (out := _within(self._out, origin)) is not None:
            benchmarks[out] = _OUTPUT
        for folder, what in benchmarks.items():
            # A benchmark at the top shares its folder with the app.
            places |= dict.fromkeys([folder] if folder else _BENCHMARK_PARTS, what)
        return places

    def _is_copy_of_log(self, file: Path) -> bool:
        """In an archive or another clone, a log is not at its own path."""
        alike = self._logs_by_size.get(file.stat().st_size, ())
        return any(filecmp.cmp(file, log, shallow=False) for log in alike)


def _within(path: Path, folder: Path) -> str | None:
    """The path in the normalised form that a tree's keys have."""
    if not path.is_relative_to(folder):
        return None
    return "/".join(file_names.split(path.relative_to(folder).as_posix()))
