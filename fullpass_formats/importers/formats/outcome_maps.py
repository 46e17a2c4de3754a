"""One JSON object that maps each task's id to true or false, or to a reward."""

from collections.abc import Sequence

from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.importers.importer import Candidate, Importer, Reading, some_of
from fullpass_formats.importers.repeats import runs_from
from fullpass_formats.importers.rewards import Rewards
from fullpass_formats.importers.shapes import ReportedRun, StatedTags, TaskReport
from fullpass_formats.importers.sources import Source
from fullpass_formats.importers.tables.words import ANSWERS, is_outage
from fullpass_formats.problems import InvalidInput

# None for no result, and text for an outage.
_Outcomes = dict[str, float | str | None]


class OutcomeMaps(Importer[_Outcomes]):
    name = "outcome-map"

    def recognise(self, file: Candidate, reading: Reading) -> list[_Outcomes]:
        outcomes: _Outcomes = {}
        for task, value in file.document.items():
            if isinstance(value, str):
                word = value.strip().casefold()
                if word not in ANSWERS and not is_outage(word):
                    return []
                outcomes[task] = ANSWERS.get(word, word[:100])
            elif value is None or (isinstance(value, int | float) and abs(value) < 10**12):
                outcomes[task] = value
            else:
                return []
        if all(outcome is None for outcome in outcomes.values()):
            return []
        reading.allowance.count_results(len(outcomes))
        return [outcomes]

    def read(
        self, found: Sequence[tuple[Source, _Outcomes]], reading: Reading
    ) -> list[ReportedRun]:
        # Settings and summaries are such objects too, but their keys are no tasks.
        maps = [pair for pair in found if any(map(reading.ids.find, pair[1]))] or list(found)
        tasks = [task for _, outcomes in maps for task in outcomes]
        if len(maps) > 1 and len(set(tasks)) < len(tasks):
            names = some_of([source.name for source, _ in maps])
            message = f"These may be different agents' results: {names}. Import one run at a time."
            raise InvalidInput.because("several_runs", message)
        given = (
            outcome
            for _, outcomes in maps
            for task, outcome in outcomes.items()
            if not isinstance(outcome, str) and (reading.cases is None or reading.ids.find(task))
        )
        rewards = Rewards(given, reading)
        parts = [
            ReportedRun(
                StatedTags(),
                [_report(*item, source, rewards) for item in outcomes.items()],
                source.name,
            )
            for source, outcomes in maps
        ]
        return runs_from(parts, reading)


def _report(task: str, outcome: float | str | None, source: Source, rewards: Rewards) -> TaskReport:
    if outcome is None:
        message = "The imported file gives no result for this task."
        return TaskReport(task, source.name, outcome=Outcome.MISSING, message=message)
    if isinstance(outcome, str):
        return TaskReport.errored(task, source.name, "The imported file says that it errored.")
    return rewards.report(task, source.name, float(outcome))
