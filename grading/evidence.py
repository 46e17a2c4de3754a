"""Write observations into a task's evidence folder."""

from pathlib import Path
from textwrap import indent

from fullpass_formats.control_characters import without_controls
from fullpass_formats.grades.results import PATCH, Observation, ObservationKind

MAX_TEXT_CHARACTERS = 1_000_000
_MOST_LISTED = 50


def printable(text: str, limit: int = MAX_TEXT_CHARACTERS) -> str:
    """Text from a submission, fit for a file, JSON, a database or a terminal."""
    cleaned = without_controls(text[:limit])
    return cleaned if len(text) <= limit else f"{cleaned}\n[cut short]"


def listing(heading: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - _MOST_LISTED:,} more"] if len(lines) > _MOST_LISTED else []
    return "\n  ".join([heading, *lines[:_MOST_LISTED], *more])


class Evidence:
    def __init__(self, folder: Path, observations: list[Observation] | None = None) -> None:
        """What is saved is added to `observations`."""
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self.observations = [] if observations is None else observations

    def find(self, name: str) -> Observation:
        return next(observation for observation in self.observations if observation.id == name)

    def read(self, name: str) -> bytes:
        return (self._folder / self.find(name).file).read_bytes()

    def text(self, name: str) -> str:
        return self.read(name).decode()

    def note_dropped(self, paths: list[str]) -> None:
        """At the top of the diff, since git passes over what comes before the first header."""
        for diff in (each for each in self.observations if paths and each.id == PATCH):
            note = listing("The changes to these files were dropped, and not graded:", paths)
            text = f"{indent(note, '# ')}\n{self.text(PATCH)}"
            (self._folder / diff.file).write_bytes(printable(text).encode())

    def save(
        self,
        name: str,
        kind: ObservationKind,
        caption: str,
        content: str | bytes,
        *,
        safe_for_submitter: bool = False,
    ) -> str:
        """Save a PNG image or text under the id `name`, and return that id."""
        # Even the DOM is .txt, so that nothing takes a submitted page for one of its own.
        file = f"{name}.png" if kind == "screenshot" else f"{name}.txt"
        data = content if isinstance(content, bytes) else printable(content).encode()
        (self._folder / file).write_bytes(data)
        self.observations.append(
            Observation(
                id=name,
                kind=kind,
                file=file,
                caption=caption,
                safe_for_submitter=safe_for_submitter,
            )
        )
        return name
