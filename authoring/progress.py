"""A line for each task, above a bar if there is a terminal to draw it on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import rich.progress
from rich.console import Console

from fullpass_formats.control_characters import one_line


class Progress:
    def __init__(self, stream: IO[str]) -> None:
        self._console = Console(file=stream, force_terminal=stream.isatty())
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
        )
        self._tasks = self._bar.add_task("tasks")
        self._said: set[str] = set()
        self._lock = threading.Lock()

    def say(self, line: str) -> None:
        """The runs of a study have the same things to say, and each is said once."""
        if line not in self._said:
            self._said.add(line)
            # Lines quote a harness, whose escape codes must not reach the terminal.
            self._console.out(one_line(line), highlight=False)

    @contextmanager
    def counting(self, done: int, total: int) -> Iterator[None]:
        self._bar.update(self._tasks, completed=done, total=total)
        if done:
            self.say(f"{done} of {total} tasks are finished already, and are kept.")
        if not self._console.is_terminal:
            yield
            return
        with self._bar:
            yield

    def advance(self, line: str) -> None:
        with self._lock:
            self._bar.advance(self._tasks)
            [count] = self._bar.tasks
            self.say(f"[{count.completed}/{count.total}] {line}")
