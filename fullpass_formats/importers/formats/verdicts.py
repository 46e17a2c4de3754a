"""Co-Design Bench's verdict files: one for each run, or a run spread over several."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fullpass_formats.grades.verdict_files import parse_verdicts
from fullpass_formats.importers.formats.own_reports import TAGS, claim_in
from fullpass_formats.importers.importer import Candidate, Importer, Reading
from fullpass_formats.importers.repeats import runs_from
from fullpass_formats.importers.shapes import ReportedRun, StatedTags, TaskReport
from fullpass_formats.importers.sources import Source
from fullpass_formats.problems import ProblemList
from fullpass_formats.runs.run_layout import MANIFEST, join
from fullpass_formats.spelling import field_of

JOURNAL = "journal.jsonl"
# Far enough to reach a result inside an event inside a list.
_DEPTH = 3


class VerdictFiles(Importer[list[str]]):
    """Only the tasks' names are kept of a file, which is read again for its verdicts."""

    name = "verdicts"

    def recognise(self, file: Candidate, reading: Reading) -> list[list[str]]:
        names = [name[:1000] for value in file.values for name, _ in _results_in(value)]
        reading.allowance.count_results(len(names))
        return [names] if names else []

    def read(
        self, found: Sequence[tuple[Source, list[str]]], reading: Reading
    ) -> list[ReportedRun]:
        if reading.cases is not None and not any(reading.ids.find(n) for _, f in found for n in f):
            # The caller refuses these tasks, as another benchmark's results.
            return [ReportedRun(StatedTags(), [TaskReport(n, s.name) for s, f in found for n in f])]
        names = [name for _, held in found for name in set(held)]
        has_repeats = len(set(names)) < len(names)
        problems, parts = ProblemList(), []
        for source, _ in found:
            text = source.text()
            # Where the site has only the ids, the criteria are those that the file lists.
            held = {
                task: reading.criteria_of(task) or _criteria(requirements)
                for value in source.json_values(text)
                for name, requirements in _results_in(value)
                if (task := name if reading.cases is None else reading.ids.find(name))
            }
            reading.allowance.count_verdicts(sum(map(len, held.values())))
            with problems.collecting():
                read = parse_verdicts(text, source.name, held, missing_as_zero=True)
                tasks = [
                    replace(
                        TaskReport.of(task, source.name, read.verdicts[task]),
                        partial_reward=read.partial_rewards.get(task),
                    )
                    for task in held.keys() - set(read.missing)
                ]
                manifest = _manifest_beside(source, reading)
                origin = manifest.get("id") or (source.name if has_repeats else "")
                parts.append(ReportedRun(claim_in(manifest), tasks, source.name, origin=origin))
        problems.refuse_if_any()
        return runs_from(parts, reading)

    def folders_of(self, source: Source, content: list[str]) -> Sequence[str]:
        return [join(source.folder, "evidence")] if source.file_name == JOURNAL else ()

    def packed(
        self, source: Source, content: list[str], reading: Reading
    ) -> Iterator[tuple[str, Source | str]]:
        yield source.name, source
        if manifest := _manifest_beside(source, reading):
            yield join(source.folder, MANIFEST), json.dumps(manifest)


def _manifest_beside(source: Source, reading: Reading) -> dict[str, str]:
    """What `fullpass grade` noted of the run, beside its journal."""
    file = reading.files.named(source.folder, MANIFEST) if source.file_name == JOURNAL else None
    stated = file.json() if file else None
    given = stated if isinstance(stated, dict) else {}
    return {key: given[key] for key in ("id", *TAGS) if isinstance(given.get(key), str)}


def _results_in(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each result's task and requirements, unchecked."""
    if isinstance(value, dict) and (requirements := field_of(value, "requirements")) is not None:
        task = field_of(value, "uuid")
        if task is not None or key:
            yield (key if task is None else str(task)), requirements
    elif isinstance(value, dict) and depth < _DEPTH:
        for inner_key, inner in value.items():
            yield from _results_in(inner, inner_key, depth + 1)
    elif isinstance(value, list) and depth < _DEPTH:
        for inner in value:
            yield from _results_in(inner, "", depth + 1)


def _criteria(requirements: Any) -> list[str]:
    items = requirements if isinstance(requirements, list) and requirements else [None]
    texts = [field_of(item, "req") if isinstance(item, dict) else None for item in items]
    return [text if isinstance(text, str) and text.strip() else "(no text)" for text in texts]
