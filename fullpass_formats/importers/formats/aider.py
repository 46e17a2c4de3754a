"""The results of Aider's benchmark: an .aider.results.json in each exercise's folder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fullpass_formats.importers.conditions import with_conditions
from fullpass_formats.importers.importer import Candidate, Importer, Reading
from fullpass_formats.importers.repeats import runs_from
from fullpass_formats.importers.shapes import ReportedRun, Spending, StatedTags, TaskReport
from fullpass_formats.importers.sources import Source
from fullpass_formats.runs.effort import Amount, Count
from fullpass_formats.schemas import Document, Name, validated
from fullpass_formats.spelling import field_of

_FILE_NAME = ".aider.results.json"
# The polyglot benchmark keeps an exercise at <language>/exercises/practice/<name>.
_PRACTICE = ["exercises", "practice"]


class _Result(Document):
    testdir: str = ""
    testcase: Name = ""
    model: Name = ""
    edit_format: Name = ""
    editor_model: Name = ""
    reasoning_effort: Name = ""
    thinking_tokens: Name = ""
    tests_outcomes: list[bool] = []
    cost: Amount | None = None
    duration: Amount | None = None
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    num_error_outputs: Count = 0


@dataclass(frozen=True, slots=True)
class _Exercise:
    run_folder: str
    language: str
    # None where the benchmark crashed on the exercise, and wrote only its exception.
    claim: StatedTags | None
    origin: str
    tries: int
    report: TaskReport


class Aider(Importer[_Exercise]):
    name = "aider"

    def recognise(self, file: Candidate, reading: Reading) -> list[_Exercise]:
        source, value = file.source, file.document
        crashed = source.file_name == _FILE_NAME and "exception" in value
        if not crashed and field_of(value, "tests_outcomes") is None:
            return []
        reading.allowance.count_results()
        result = validated(_Result, value, source.name)
        *above, folder = source.folder.split("/")
        stated = result.testdir[:1000].replace("\\", "/").split("/")[:-1]
        language = next((p[-3] for p in (above, stated) if p[-2:] == _PRACTICE and p[2:]), "")
        models = (result.model,) if result.model else ()
        exercise = _Exercise(
            run_folder="/".join(above[:-3] if above[-2:] == _PRACTICE else above),
            language=language,
            claim=None if crashed else with_conditions(StatedTags(models, "aider"), vars(result)),
            origin="/".join(stated[:-3] if stated[-2:] == _PRACTICE else stated),
            tries=len(result.tests_outcomes),
            report=_report(result, result.testcase or folder, source.name),
        )
        return [exercise]

    def folders_of(self, source: Source, content: _Exercise) -> Sequence[str]:
        return [source.folder] if source.file_name == _FILE_NAME else []

    def read(
        self, found: Sequence[tuple[Source, _Exercise]], reading: Reading
    ) -> list[ReportedRun]:
        exercises = [exercise for _, exercise in found]
        claims = {each.run_folder: each.claim for each in exercises if each.claim}
        any_claim = next(iter(claims.values()), StatedTags(harness="aider"))
        by_run: dict[tuple[str, StatedTags], list[_Exercise]] = defaultdict(list)
        for each in exercises:
            claim = each.claim or claims.get(each.run_folder, any_claim)
            by_run[each.run_folder, claim].append(each)
        if (tries := max(exercise.tries for exercise in exercises)) > 1:
            message = (
                f"Aider had up to {tries} tries at each task, and saw the tests' output between "
                f"them. A task is complete if its last try passed, as in pass_rate_{tries}."
            )
            reading.warnings.add("several_tries", message)
        parts = [
            ReportedRun(
                claim,
                [replace(each.report, task=_task(each, reading)) for each in held],
                folder,
                origin=max(each.origin for each in held),
            )
            for (folder, claim), held in sorted(by_run.items(), key=lambda item: item[0][0])
        ]
        return runs_from(parts, reading)


def _task(exercise: _Exercise, reading: Reading) -> str:
    """Several languages have an exercise of the same name."""
    name, language = exercise.report.task, exercise.language
    if not language:
        return name
    spellings = [f"{language}{mark}{name}" for mark in ("/", "/exercises/practice/", "_")]
    known = map(reading.ids.find, [*spellings, f"polyglot_{language}_{name}", name])
    return next(filter(None, known), spellings[0])


def _report(result: _Result, task: str, place: str) -> TaskReport:
    if not result.tests_outcomes:
        return TaskReport.errored(task, place, "The benchmark ran no tests of this task.")
    if not result.tests_outcomes[-1] and result.num_error_outputs and result.completion_tokens == 0:
        return TaskReport.errored(task, place, "Aider got errors, and no reply from the model.")
    spent = Spending(
        fresh_input=result.prompt_tokens or None,
        output=result.completion_tokens or None,
        cost_usd=result.cost,
        seconds=result.duration,
    )
    return TaskReport(task, place, result.tests_outcomes[-1], spent=spent)
