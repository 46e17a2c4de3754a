"""What the API says about runs. Each serializer lists its fields, so nothing leaks by default."""

from typing import Any, cast
from uuid import UUID

from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from fullpass_formats.grades.causes import Cause
from fullpass_formats.grades.verdicts import Outcome, Verdict
from leaderboard.access import Detail
from leaderboard.api.errors import ProblemSerializer
from leaderboard.api.serializers import (
    RUN_BY_SITE,
    ConditionsSerializer,
    CurveSerializer,
    EffortSerializer,
    HarnessSerializer,
    ModelSerializer,
    ScoresSerializer,
)
from leaderboard.models import Provenance, Result, Run, RunStatus, TaskResult, Visibility
from leaderboard.results import evidence
from submissions.progress import STATES, RunSummary, TaskProgress, summaries_of, summary_of
from submissions.uploads.intake import REPEAT


class ProgressSerializer(serializers.Serializer[Any]):
    done = serializers.IntegerField()
    tasks = serializers.IntegerField()


class RunListSerializer(serializers.ListSerializer[Run]):
    def to_representation(self, data: Any) -> list[Any]:
        summaries = {summary.run.id: summary for summary in summaries_of(data)}
        cast(RunSerializer, self.child).summaries = summaries
        return super().to_representation(data)


class RunSerializer(serializers.Serializer[Run]):
    id = serializers.UUIDField()
    url = serializers.SerializerMethodField()
    benchmark = serializers.CharField(source="version.benchmark.slug")
    version = serializers.CharField(source="version.label")
    model = ModelSerializer()
    harness = HarnessSerializer(source="harness_version")
    settings = serializers.DictField()
    submitter = serializers.CharField(source="owner", allow_null=True)
    status = serializers.ChoiceField(RunStatus.choices)
    visibility = serializers.ChoiceField(Visibility.choices)
    timelines_public = serializers.BooleanField(
        help_text="Whether everyone may read its logs while it is published."
    )
    declined_because = serializers.SerializerMethodField(
        help_text="The maintainer's reason, if the last request to publish it was declined."
    )
    provenance = serializers.ChoiceField(
        Provenance.choices, source="assessment.provenance", allow_null=True
    )
    run_by_site = serializers.BooleanField(help_text=RUN_BY_SITE)
    conditions = ConditionsSerializer(allow_null=True)
    grader = serializers.CharField(source="assessment.grader.slug", allow_null=True)
    progress = serializers.SerializerMethodField()
    queue_place = serializers.SerializerMethodField(
        help_text="From 1, while it waits for a worker. Submitters take turns, so it can rise."
    )
    errors = ProblemSerializer(many=True)  # type: ignore[assignment]
    warnings = serializers.SerializerMethodField()
    scores = serializers.SerializerMethodField()
    effort = serializers.SerializerMethodField()
    follow_ups = serializers.SerializerMethodField(
        help_text="The figures after each turn, if it had follow-ups. `scores` are the first's."
    )
    created_at = serializers.DateTimeField()

    class Meta:
        list_serializer_class = RunListSerializer

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.summaries: dict[UUID, RunSummary] = {}

    def get_url(self, run: Run) -> str:
        return str(self.context["request"].build_absolute_uri(run.get_absolute_url()))

    def summary(self, run: Run) -> RunSummary:
        if run.id not in self.summaries:
            self.summaries[run.id] = summary_of(run)
        return self.summaries[run.id]

    def get_queue_place(self, run: Run) -> int | None:
        return self.summary(run).queue_place

    def get_declined_because(self, run: Run) -> str | None:
        return self.summary(run).declined_because

    @extend_schema_field(ProblemSerializer(many=True))
    def get_warnings(self, run: Run) -> Any:
        repeat = [REPEAT.as_json()] if self.context.get("is_repeat") else []
        return _PROBLEMS.to_representation(repeat + self.summary(run).warnings)

    @extend_schema_field(ProgressSerializer)
    def get_progress(self, run: Run) -> dict[str, int]:
        return {"done": self.summary(run).tasks_done, "tasks": self.summary(run).tasks}

    @extend_schema_field(ScoresSerializer(allow_null=True))
    def get_scores(self, run: Run) -> dict[str, Any] | None:
        score = self.summary(run).score
        return _SCORES.to_representation(score) if score else None

    @extend_schema_field(CurveSerializer(allow_null=True))
    def get_follow_ups(self, run: Run) -> Any:
        score = self.summary(run).score
        return score.curves[0] if score and score.curves else None

    @extend_schema_field(EffortSerializer(allow_null=True))
    def get_effort(self, run: Run) -> dict[str, Any] | None:
        score = self.summary(run).score
        return _EFFORT.to_representation(score.effort) if score else None


class CriterionSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    text = serializers.CharField(allow_blank=True)
    first_verdict = serializers.ChoiceField([verdict.value for verdict in Verdict])
    verdict = serializers.ChoiceField([verdict.value for verdict in Verdict])


class PercentField(serializers.FloatField):
    def to_representation(self, value: float) -> Any:
        return 100 * value


class TaskEffortSerializer(serializers.Serializer[Any]):
    """What the harness spent on one task. A figure that is not known is null."""

    source = serializers.CharField(help_text="parsed, declared or mixed.")  # type: ignore[assignment]
    turns = serializers.IntegerField(allow_null=True)
    fresh_input = serializers.IntegerField(allow_null=True)
    cache_read = serializers.IntegerField(allow_null=True)
    cache_write = serializers.IntegerField(allow_null=True)
    output = serializers.IntegerField(allow_null=True)
    cost_usd = serializers.FloatField(allow_null=True)
    seconds = serializers.FloatField(allow_null=True)
    tool_calls = serializers.DictField(child=serializers.IntegerField(), allow_null=True)


# A new serializer copies all its fields, which takes longer than using it. Rows share these.
_PROBLEMS = ProblemSerializer(many=True)
_SCORES = ScoresSerializer()
_EFFORT = EffortSerializer()
_TASK_EFFORT = TaskEffortSerializer()
_CRITERIA = CriterionSerializer(many=True)


class LaterTurnSerializer(serializers.Serializer[Any]):
    """A task after one follow-up."""

    turn = serializers.IntegerField(help_text="From 2.")
    outcome = serializers.ChoiceField([outcome.value for outcome in Outcome])
    full_pass = serializers.BooleanField()
    strict = PercentField(source="tally.strict")
    graded = PercentField(source="tally.graded")
    broke = serializers.BooleanField(help_text="Whether something that had passed no longer does.")
    effort = serializers.SerializerMethodField(help_text="Of this turn alone.")

    @extend_schema_field(TaskEffortSerializer(allow_null=True))
    def get_effort(self, result: Result) -> Any:
        effort = self.context["later_efforts"].get((result.task_id, result.turn))
        return _TASK_EFFORT.to_representation(effort) if effort else None


class TaskSerializer(serializers.Serializer[Any]):
    """One task of a run. Its figures are null until the task is done."""

    task = serializers.CharField(source="task.key")
    url = serializers.SerializerMethodField(help_text="The page of its result, once it is done.")
    track = serializers.CharField(source="task.track", allow_blank=True)
    state = serializers.ChoiceField(STATES)
    outcome = serializers.ChoiceField(
        [outcome.value for outcome in Outcome], source="result.outcome", allow_null=True
    )
    cause = serializers.ChoiceField(
        [(cause.value, cause.label) for cause in Cause],
        source="result.cause",
        allow_null=True,
        help_text="Why it was not finished.",
    )
    full_pass = serializers.BooleanField(source="result.full_pass", allow_null=True)
    strict = PercentField(source="result.tally.strict", allow_null=True)
    graded = PercentField(source="result.tally.graded", allow_null=True)
    criterion_count = serializers.IntegerField(
        source="result.tally.criterion_count", allow_null=True
    )
    n_pass = serializers.IntegerField(source="result.tally.n_pass", allow_null=True)
    n_partial = serializers.IntegerField(source="result.tally.n_partial", allow_null=True)
    n_fail = serializers.IntegerField(source="result.tally.n_fail", allow_null=True)
    n_overturned = serializers.IntegerField(source="result.overturned", allow_null=True)
    attribution = serializers.CharField(
        source="result.attribution",
        allow_null=True,
        allow_blank=True,
        help_text="Where a low score came from. It never changes the score.",
    )
    image = serializers.CharField(
        source="result.image",
        allow_null=True,
        allow_blank=True,
        help_text="The digest of the container image that it was graded in, if any.",
    )
    partial_reward = serializers.FloatField(
        source="result.tally.reward",
        allow_null=True,
        help_text="A reward between 0 and 1 that came with no tests. It is the task's coverage.",
    )
    rewards = serializers.SerializerMethodField(
        help_text="What a verifier script gave, by name. Null where criteria are hidden from you."
    )
    effort = serializers.SerializerMethodField()
    later_turns = LaterTurnSerializer(source="later", many=True)
    message = serializers.SerializerMethodField()
    dropped = serializers.SerializerMethodField(
        help_text="Up to 100 files whose changes were not graded, if you may see the diff."
    )
    criteria = serializers.SerializerMethodField(help_text="Null where they are hidden from you.")

    def get_url(self, progress: TaskProgress) -> str | None:
        if progress.result is None:
            return None
        path = reverse("task-result", args=[progress.result.assessment_id, progress.task.key])
        return str(self.context["request"].build_absolute_uri(path))

    @extend_schema_field(TaskEffortSerializer(allow_null=True))
    def get_effort(self, progress: TaskProgress) -> Any:
        if (result := progress.result) is None:
            return None
        effort = self.context["efforts"].get(result.task_id)
        return _TASK_EFFORT.to_representation(effort) if effort else None

    def get_message(self, progress: TaskProgress) -> str:
        may_see = self.context["detail"] >= Detail.OWN_APP
        if not (may_see and (result := progress.result) and result.message):
            return ""
        return evidence.mask_of(result, to_owner=self.context["is_owner"])(result.message)

    def get_dropped(self, progress: TaskProgress) -> list[str]:
        may_see = self.context["detail"] >= Detail.OWN_APP
        if not (may_see and (result := progress.result) and result.dropped):
            return []
        mask = evidence.mask_of(result, to_owner=self.context["is_owner"])
        return list(map(mask, result.dropped))

    @extend_schema_field(CriterionSerializer(many=True, allow_null=True))
    def get_criteria(self, progress: TaskProgress) -> Any:
        if progress.result is None or self.context["detail"] < Detail.CRITERIA:
            return None
        result = progress.result
        criteria = (
            self._shown(result).criteria if result.task.is_harbor else evidence.criteria_of(result)
        )
        return _CRITERIA.to_representation(criteria)

    @extend_schema_field(serializers.DictField(child=serializers.FloatField(), allow_null=True))
    def get_rewards(self, progress: TaskProgress) -> dict[str, float] | None:
        if progress.result is None or self.context["detail"] < Detail.CRITERIA:
            return None
        return self._shown(progress.result).rewards if progress.task.is_harbor else {}

    def _shown(self, result: TaskResult) -> evidence.ShownEvidence:
        """Only a Harbor task needs its evidence read. Others' criteria are in the database."""
        shown: dict[int, evidence.ShownEvidence] = self.context["shown"]
        if result.id not in shown:
            detail, is_owner = self.context["detail"], self.context["is_owner"]
            shown[result.id] = evidence.show(result, detail, to_owner=is_owner)
        return shown[result.id]
