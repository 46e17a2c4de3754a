"""Read all of a run's patches for a maintainer: search them, and quote what raised each flag."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from fullpass_formats.grades.results import Flag
from leaderboard import blobs, masking
from leaderboard.models import Assessment, Result
from leaderboard.results import evidence
from leaderboard.results.diffs import Diff, DiffLine, FileDiff, read_diff
from leaderboard.reviews.flags import RunFlag

CONTEXT_LINES = 3
FLAGS_PER_TASK = 10
# A page shares these among its patches, so that a browser can still lay it out.
LINES_PER_PAGE = 20_000
LINE_CHARACTERS = 400
# Each read waits for the disk or for S3.
_READERS = 16


@dataclass(frozen=True)
class Submitted:
    result: Result
    # The patch as it was uploaded. A folder or a layer has none, only a diff in its evidence.
    patch: str
    flag: RunFlag | None
    secrets: Callable[[], masking.Secrets]

    def text(self) -> str:
        """Unmasked. An uploaded patch is read whole, so padding cannot push a line out of reach."""
        if self.patch:
            return blobs.read_bytes(self.patch).decode(errors="replace")
        return evidence.submitted_diff(self.result)


@dataclass(frozen=True)
class QuotedFlag:
    flag: Flag
    source: list[DiffLine]
    test: list[DiffLine]


@dataclass(frozen=True)
class FileExcerpt:
    name: str
    # In the whole file.
    added: int
    removed: int
    lines: list[DiffLine]


@dataclass(frozen=True)
class DiffExcerpt:
    files: list[FileExcerpt]
    notes: list[str]
    lines_left_out: int


@dataclass(frozen=True)
class ShownPatch:
    submitted: Submitted
    diff: DiffExcerpt
    dropped: list[str]
    flags: list[QuotedFlag]
    flags_left_out: int
    addresses_judge: list[str]


def submitted_in(assessment: Assessment, flags: Iterable[RunFlag]) -> list[Submitted]:
    """Tasks with an open flag come first, and then those whose flag was dismissed."""
    patches = dict(assessment.run.solutions.values_list("task", "patch"))
    flag_of = {(flag.task, flag.turn): flag for flag in flags}
    results: list[Result] = [
        *assessment.results.select_related("task").defer("task__request").order_by("task_id"),
        *assessment.later_results.select_related("task").order_by("task_id", "turn"),
    ]
    submitted, secrets = list[Submitted](), evidence.secrets_by_task(assessment.run, results)
    for result in results:
        patch = patches.get(result.task_id, "") if result.turn == 1 else ""
        if result.evidence or patch:
            flag = flag_of.get((result.task.key, result.turn))
            submitted.append(Submitted(result, patch, flag, secrets[result.task_id]))
    return sorted(submitted, key=lambda s: (not s.flag, bool(s.flag and s.flag.dismissal)))


def search(submitted: Sequence[Submitted], words: str) -> list[Submitted]:
    """Those whose task's id or patch holds these words, in any letter case."""

    def matches(each: Submitted) -> bool:
        if _holds(each.result.task.key, words):
            return True
        # A match inside a secret would let a search spell it out.
        return _holds(text := each.text(), words) and _holds(each.secrets().mask(text), words)

    with ThreadPoolExecutor(_READERS) as pool:
        found = pool.map(matches, submitted)
        return [each for each, is_found in zip(submitted, found, strict=True) if is_found]


def show(page: Sequence[Submitted], words: str = "") -> list[ShownPatch]:
    """With `words`, each patch is cut down to the lines around them."""
    most_lines = LINES_PER_PAGE // max(1, len(page))
    with ThreadPoolExecutor(_READERS) as pool:
        return list(pool.map(partial(_shown, words=words, most_lines=most_lines), page))


def _holds(text: str, words: str) -> bool:
    return words.casefold() in text.casefold()


def _shown(submitted: Submitted, words: str, most_lines: int) -> ShownPatch:
    text, grade = submitted.text(), evidence.grade_of(submitted.result)
    mask = submitted.secrets().mask
    diff = read_diff(mask(text))
    found = grade.flags if grade else []
    flags = [
        Flag.model_validate(masking.masked_json(flag.model_dump(), mask, ["kind"]))
        for flag in found[:FLAGS_PER_TASK]
    ]
    tests = blobs.read_tree(submitted.result.task.tree) if flags else {}
    return ShownPatch(
        submitted,
        diff=_excerpt(diff, words, most_lines),
        dropped=list(map(mask, grade.dropped)) if grade else [],
        flags=[QuotedFlag(f, _source_of(f, diff), _test_of(f, tests)) for f in flags],
        flags_left_out=len(found) - len(flags),
        addresses_judge=list(map(mask, grade.addresses_judge)) if grade else [],
    )


def _around(lines: Sequence[DiffLine], places: Sequence[int], words: str = "") -> list[DiffLine]:
    """The lines at these places, marked, with their neighbours."""
    marked = set(places)
    near = {at + step for at in marked for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    return [
        _cut(line._replace(kind=f"{line.kind} marked") if at in marked else line, words)
        for at, line in enumerate(lines)
        if at in near
    ]


def _cut(line: DiffLine, words: str) -> DiffLine:
    """A long line keeps the part that holds the words."""
    if len(line.text) <= LINE_CHARACTERS:
        return line
    start = max(0, line.text.casefold().find(words.casefold()) - LINE_CHARACTERS // 2)
    return line._replace(text=f"{'…' * bool(start)}{line.text[start:][: LINE_CHARACTERS - 2]}…")


def _excerpt(diff: Diff, words: str, room: int) -> DiffExcerpt:
    """Its files share the room, so that a long one does not hide the next."""
    files = [(file, lines) for file in diff.files if (lines := _matching(file, words)) is not None]
    notes = [note for note in diff.notes if _holds(note, words)]
    if not files and not notes:
        # Only the task's id matched.
        files, notes = [(file, file.lines) for file in diff.files], diff.notes
    share = max(2 * CONTEXT_LINES + 1, room // max(1, len(files)))
    shown = [
        FileExcerpt(file.name, file.added, file.removed, [_cut(x, words) for x in lines[:share]])
        for file, lines in files[: max(1, room // CONTEXT_LINES)]
    ]
    left_out = sum(len(lines) for _, lines in files) - sum(len(file.lines) for file in shown)
    kept_notes = [note[:LINE_CHARACTERS] for note in notes[:share]]
    return DiffExcerpt(shown, kept_notes, left_out + len(notes) - len(kept_notes))


def _matching(file: FileDiff, words: str) -> list[DiffLine] | None:
    places = [at for at, line in enumerate(file.lines) if words and _holds(line.text, words)]
    if places:
        return _around(file.lines, places, words)
    return file.lines if _holds(file.name, words) else None


def _source_of(flag: Flag, diff: Diff) -> list[DiffLine]:
    lines = [line for file in diff.files if file.name == flag.path for line in file.lines]
    if not flag.line:
        return [_cut(line, "") for line in lines[: 6 * CONTEXT_LINES]] or _alone(None, flag.text)
    places = [
        at for at, line in enumerate(lines) if line.kind == "added" and line.number == flag.line
    ]
    # A patch may apply at other lines than it names.
    quote = flag.text.strip()
    places = [at for at in places if quote in lines[at].text]
    places = places or [at for at, line in enumerate(lines) if quote and quote in line.text][:1]
    return _around(lines, places, quote) or _alone(flag.line, flag.text)


def _test_of(flag: Flag, task_files: dict[str, str]) -> list[DiffLine]:
    paths = (f"{folder}{flag.test_path}" for folder in ("hidden/", "tests/", "", "project/"))
    if flag.test_line and (digest := next(filter(None, map(task_files.get, paths)), None)):
        texts = blobs.read_bytes(digest).decode(errors="replace").split("\n")
        lines = [DiffLine("", number, text) for number, text in enumerate(texts, start=1)]
        if quoted := _around(lines, [flag.test_line - 1]):
            return quoted
    return _alone(flag.test_line or None, flag.test_text)


def _alone(number: int | None, text: str) -> list[DiffLine]:
    return [_cut(DiffLine("marked", number, text), "")] if text else []
