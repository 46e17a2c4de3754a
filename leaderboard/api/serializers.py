"""What the read API says. Each serializer lists its fields, so nothing leaks by default."""

from typing import Any

from rest_framework import serializers

from fullpass_formats.runs.run_settings import MODES
from fullpass_formats.runs.turns import Feedback
from leaderboard.boards.ranking import SORTS
from leaderboard.boards.rows import RUN_BY, RankedRow
from leaderboard.exports import wording
from leaderboard.models import Benchmark, BenchmarkVersion, Entry, Provenance
from leaderboard.results import spending

_EFFORT_FIGURES = (
    *("median_turns", "tokens_per_task", "output_tokens_per_turn", "cost_per_task"),
    *("seconds_per_task", "execution_share", "inspection_share", "modification_share"),
)
_EFFORT_NOTES = ("attempts", "known_for", "cost_estimated_for", "prices_as_of", "price_list")
_NO_EFFORT = dict.fromkeys(("source", *_EFFORT_FIGURES, *_EFFORT_NOTES, spending.COST_PER_FINISHED))


def row_data(row: RankedRow) -> dict[str, Any]:
    return entry_data(row.entry) | {"rank": row.rank, "rank_range": row.rank_range}


def entry_data(entry: Entry) -> dict[str, Any]:
    model, version, owner = entry.model, entry.harness_version, entry.owner
    harness = version.harness
    return {
        "full_pass": entry.full_pass,
        "strict": entry.strict,
        "graded": entry.graded,
        "id": str(entry.row_id),
        "model": {"slug": model.slug, "name": model.name},
        "harness": {"slug": harness.slug, "name": harness.name, "version": version.label},
        "settings": entry.settings,
        "submitter": owner.username if owner else None,
        "provenance": entry.provenance,
        "run_by_site": entry.run_by_site,
        "conditions": entry.conditions,
        "citation": entry.citation,
        "runs": entry.runs,
        "unpublished_runs": entry.unpublished_runs,
        "missing_results": entry.missing_results,
        "errored_results": entry.errored_results,
        "unheard_tasks": entry.unheard_tasks,
        "tasks": entry.counted.size,
        "tasks_passed": entry.tasks_passed,
        "full_pass_interval": entry.full_pass_interval,
        "strict_interval": entry.strict_interval,
        "full_pass_spread": entry.full_pass_spread,
        "strict_spread": entry.strict_spread,
        "effort": _effort_data(entry) if entry.effort else _NO_EFFORT,
        "follow_ups": entry.follow_ups,
        "caps_unchecked": entry.caps_unchecked,
        "caveats": wording.exported_caveats(entry),
    }


def _effort_data(entry: Entry) -> dict[str, Any]:
    effort = entry.effort
    return (
        _NO_EFFORT
        | {key: float(effort[key]) for key in _EFFORT_FIGURES if key in effort}
        | {key: effort.get(key) for key in ("source", *_EFFORT_NOTES)}
        | {spending.COST_PER_FINISHED: spending.amount_of(entry, spending.COST_PER_FINISHED)}
    )


SPREAD = "The lowest and highest score among the runs: not an interval. Null without repeats."
RUN_BY_SITE = "This site ran the agent, so its model and harness are no one's claim."
SUBSET = "The size of the whole benchmark, where this version has only some of its tasks."


def _pair(child: type[serializers.Field[Any, Any, Any, Any]], **options: Any) -> Any:
    return serializers.ListField(child=child(), min_length=2, max_length=2, **options)


class ModelSerializer(serializers.Serializer[Any]):
    slug = serializers.CharField()
    name = serializers.CharField()


class HarnessSerializer(serializers.Serializer[Any]):
    slug = serializers.CharField(source="harness.slug")
    name = serializers.CharField(source="harness.name")
    version = serializers.CharField(source="label")


class ScoresSerializer(serializers.Serializer[Any]):
    full_pass = serializers.FloatField(help_text="Full-task completion, in percent.")
    strict = serializers.FloatField(allow_null=True, help_text="Criterion coverage, in percent.")
    graded = serializers.FloatField(allow_null=True, help_text="Coverage with half for PARTIAL.")


def _figure(help_text: str) -> serializers.FloatField:
    return serializers.FloatField(allow_null=True, help_text=help_text)


class EffortSerializer(serializers.Serializer[Any]):
    """What the harness spent. A figure that is not known is null."""

    source = serializers.ChoiceField(  # type: ignore[assignment]
        ["parsed", "declared", "mixed"], allow_null=True, help_text="Null if cited, or unknown."
    )
    median_turns = _figure("Calls to the model in a task.")
    tokens_per_task = _figure("The mean of all input, cached or not, and output.")
    output_tokens_per_turn = _figure("All output tokens over all turns.")
    cost_per_task = _figure("The mean, in US dollars.")
    seconds_per_task = _figure("The mean.")
    execution_share = _figure("In percent of tool calls.")
    inspection_share = _figure("In percent of tool calls.")
    modification_share = _figure("In percent of tool calls.")
    attempts = serializers.IntegerField(allow_null=True, help_text="Tasks handed in, in all runs.")
    known_for = serializers.DictField(
        child=serializers.IntegerField(),
        allow_null=True,
        help_text="For each figure, how many of the attempts it rests on.",
    )
    cost_estimated_for = serializers.IntegerField(
        allow_null=True, help_text="Attempts whose cost is an estimate, from their tokens."
    )
    prices_as_of = serializers.CharField(
        allow_null=True, help_text="The last day whose list prices the estimate uses."
    )
    price_list = serializers.CharField(allow_null=True, help_text="Where those prices come from.")


class RowEffortSerializer(EffortSerializer):
    cost_per_finished_task = _figure(
        "The cost of all tasks over the tasks finished, in US dollars. Null if the cost is known "
        "for under 95% of the attempts, or if none was finished."
    )


class TaskLimitsSerializer(serializers.Serializer[Any]):
    seconds = serializers.IntegerField(allow_null=True)
    turns = serializers.IntegerField(allow_null=True, help_text="Calls to the model.")
    follow_ups = serializers.IntegerField()


class ConditionsSerializer(serializers.Serializer[Any]):
    """What this site knows of an agent that it ran itself. Each task has its image's digest."""

    limits = TaskLimitsSerializer(help_text="On each task.")
    providers = serializers.ListField(child=serializers.CharField())
    served_models = serializers.ListField(
        child=serializers.CharField(), help_text="The models that the provider said it served."
    )
    graded_in_place = serializers.IntegerField(
        help_text="Attempts at tasks that need a running process. They count in no other figure."
    )
    finished_in_place = serializers.IntegerField(help_text="How many of those were finished.")


class TurnScoresSerializer(ScoresSerializer):
    added_cost = _figure("What the follow-ups so far add to a task's mean cost, in US dollars.")


class CurveSerializer(serializers.Serializer[Any]):
    """The figures after each turn, of runs that agree in their follow-ups and feedback."""

    follow_ups = serializers.IntegerField(help_text="The most that an unfinished task could have.")
    feedback = serializers.ChoiceField([kind.value for kind in Feedback])
    runs = serializers.IntegerField()
    turns = TurnScoresSerializer(many=True, help_text="From the first turn.")
    given = serializers.IntegerField(help_text="How many follow-ups were given, in all runs.")
    broke = serializers.IntegerField(help_text="How many of them broke something that had passed.")
    cost_is_estimate = serializers.BooleanField()


class EntrySerializer(ScoresSerializer):
    """The only way a row leaves as JSON: completion, coverage and harness, always together."""

    id = serializers.UUIDField(source="row_id")
    model = ModelSerializer()
    harness = HarnessSerializer(source="harness_version")
    settings = serializers.DictField()
    submitter = serializers.CharField(source="owner", allow_null=True)
    provenance = serializers.ChoiceField(Provenance.choices)
    run_by_site = serializers.BooleanField(help_text=RUN_BY_SITE)
    conditions = ConditionsSerializer(allow_null=True)
    citation = serializers.CharField(allow_blank=True)
    runs = serializers.IntegerField()
    unpublished_runs = serializers.IntegerField()
    missing_results = serializers.IntegerField(
        allow_null=True,
        help_text="Over all runs: tasks that were not handed in, and count as zero.",
    )
    errored_results = serializers.IntegerField(
        allow_null=True, help_text="Likewise, tasks on which an imported run's harness failed."
    )
    unheard_tasks = serializers.IntegerField(
        help_text="Tasks whose judge had no transcript of their attached audio or video."
    )
    tasks = serializers.IntegerField(source="counted.size")
    tasks_passed = serializers.FloatField()
    full_pass_interval = _pair(serializers.FloatField)
    strict_interval = _pair(serializers.FloatField, allow_null=True)
    full_pass_spread = _pair(serializers.FloatField, allow_null=True, help_text=SPREAD)
    strict_spread = _pair(serializers.FloatField, allow_null=True, help_text=SPREAD)
    effort = RowEffortSerializer()
    follow_ups = CurveSerializer(
        many=True, help_text="A row's other figures are all of its first turns."
    )
    caps_unchecked = serializers.BooleanField(
        help_text="The benchmark caps turns or time, and some task does not give that figure."
    )
    caveats = serializers.ListField(
        child=serializers.CharField(), read_only=True, help_text="What to know before quoting it."
    )

    def to_representation(self, instance: Entry) -> dict[str, Any]:
        return entry_data(instance)


class RowSerializer(EntrySerializer):
    rank = serializers.IntegerField(allow_null=True, read_only=True)
    rank_range = _pair(serializers.IntegerField, allow_null=True, read_only=True)

    def to_representation(self, instance: RankedRow) -> dict[str, Any]:  # type: ignore[override]
        return row_data(instance)


class BoardQuerySerializer(serializers.Serializer[Any]):
    version = serializers.CharField(required=False, help_text="Default: the current one.")
    track = serializers.CharField(required=False, help_text="Default: all.")
    provenance = serializers.ChoiceField(Provenance.choices, required=False)
    grader = serializers.CharField(required=False, help_text="Default: the current one.")
    sort = serializers.ChoiceField(
        SORTS, required=False, help_text="By cost, time or tokens, ranks stay those of completion."
    )
    q = serializers.CharField(
        required=False, help_text="Words, each in the row's model, harness, settings or submitter."
    )
    model = serializers.CharField(required=False, help_text="Its slug, or any known spelling.")
    harness = serializers.CharField(required=False, help_text="Its slug, or any known spelling.")
    mode = serializers.ChoiceField(
        list(MODES), required=False, help_text="A row that states no mode matches neither."
    )
    run_by = serializers.ChoiceField(list(RUN_BY), required=False, help_text="Who ran the agent.")
    page = serializers.IntegerField(min_value=1, required=False)


class BoardSerializer(serializers.Serializer[Any]):
    benchmark = serializers.CharField()
    version = serializers.CharField()
    track = serializers.CharField()
    provenance = serializers.ChoiceField(Provenance.choices)
    grader = serializers.CharField(allow_null=True, help_text="Null where graded elsewhere.")
    subset_of = serializers.IntegerField(allow_null=True, help_text=SUBSET)
    left_out = serializers.ListField(
        child=serializers.CharField(),
        help_text="Tasks that count in none of these rows, as no upload can be graded on them.",
    )
    floor = ScoresSerializer(allow_null=True, help_text="What the untouched starting apps score.")
    sort = serializers.ChoiceField(SORTS)
    count = serializers.IntegerField(help_text="Rows that pass the filters. Ranks are among all.")
    next = serializers.URLField(allow_null=True)
    previous = serializers.URLField(allow_null=True)
    results = RowSerializer(many=True)


class TrackSerializer(serializers.Serializer[Any]):
    key = serializers.CharField()
    name = serializers.CharField()
    tasks = serializers.IntegerField(source="size")


class BenchmarkSerializer(serializers.Serializer[Benchmark]):
    slug = serializers.CharField()
    name = serializers.CharField()
    description = serializers.CharField(allow_blank=True)
    version = serializers.CharField(source="current_version.label")
    versions = serializers.SerializerMethodField()
    contents = serializers.ChoiceField(
        BenchmarkVersion.Contents.choices, source="current_version.contents"
    )
    criteria_public = serializers.BooleanField(source="current_version.criteria_public")
    subset_of = serializers.IntegerField(
        source="current_version.subset_of", allow_null=True, help_text=SUBSET
    )
    tracks = TrackSerializer(source="current_version.task_sets", many=True)
    caveats = serializers.ListField(source="current_version.caveats", child=serializers.CharField())

    def get_versions(self, benchmark: Benchmark) -> list[str]:
        return [version.label for version in benchmark.versions.all()]
