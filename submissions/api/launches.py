"""Have the site run agents, follow them, and cancel, resume or publish them."""

from typing import Any, cast
from uuid import UUID

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from leaderboard import access
from leaderboard.api.errors import ProblemSerializer
from leaderboard.api.serializers import ScoresSerializer, TaskLimitsSerializer
from leaderboard.models import RunStatus, User, Visibility
from submissions.launches import budgets, launching, planning
from submissions.launches.configuration import read_configuration
from submissions.launches.progress import STATUSES, LaunchProgress, progress_of, progress_of_each
from submissions.launches.serializers import NewLaunchSerializer, PlanSerializer, ResumeSerializer
from submissions.models import Launch


class OfferedModelSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    provider = serializers.CharField(source="provider.name")


class OfferedHarnessSerializer(serializers.Serializer[Any]):
    key = serializers.CharField()
    name = serializers.CharField()
    version = serializers.CharField()


class LaunchOptionsSerializer(serializers.Serializer[Any]):
    models = OfferedModelSerializer(many=True)
    harnesses = OfferedHarnessSerializer(many=True)
    allowance_left = serializers.FloatField(allow_null=True, help_text="Null for a maintainer.")


class PairEstimateSerializer(serializers.Serializer[Any]):
    model = serializers.CharField(source="pair.model.name")
    harness = serializers.CharField(source="pair.harness.key")
    per_task = serializers.FloatField(help_text="In US dollars, for a first turn.")
    basis = serializers.CharField(help_text="What the tokens rest on.")


class EstimateSerializer(serializers.Serializer[Any]):
    runs = serializers.IntegerField()
    tasks = serializers.IntegerField(help_text="In each run.")
    limits = TaskLimitsSerializer()
    low = serializers.FloatField(help_text="In US dollars, if no task gets a follow-up.")
    high = serializers.FloatField(help_text="If all get every one, each as dear as a first turn.")
    pairs = PairEstimateSerializer(many=True)


class LaunchedRunSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="summary.run.id")
    model = serializers.CharField(source="launched.model")
    harness = serializers.CharField(source="launched.harness")
    repeat = serializers.IntegerField(source="launched.repeat")
    status = serializers.ChoiceField(RunStatus.choices, source="summary.run.status")
    visibility = serializers.ChoiceField(Visibility.choices, source="summary.run.visibility")
    done = serializers.IntegerField(source="summary.tasks_done")
    spent = serializers.FloatField()
    scores = ScoresSerializer(source="summary.score", allow_null=True)


class LaunchSerializer(serializers.Serializer[Any]):
    """Amounts are in US dollars."""

    id = serializers.UUIDField(source="launch.id")
    url = serializers.SerializerMethodField()
    benchmark = serializers.CharField(source="launch.version.benchmark.slug")
    version = serializers.CharField(source="launch.version.label")
    owner = serializers.CharField(source="launch.owner")
    state = serializers.ChoiceField(STATUSES, source="status")
    repeats = serializers.IntegerField(source="launch.repeats")
    follow_ups = serializers.IntegerField(source="launch.follow_ups")
    tasks = serializers.IntegerField(help_text="Over all its runs.")
    done = serializers.IntegerField()
    budget = serializers.FloatField(source="launch.budget")
    spent = serializers.FloatField(help_text="With attempts that failed and were made again.")
    reserved = serializers.FloatField(help_text="The most that the calls under way can cost.")
    assumed = serializers.FloatField(
        help_text="The part of `spent` that is the worst case of calls whose figures never came."
    )
    problems = ProblemSerializer(many=True, help_text="What holds tasks back.")
    runs = LaunchedRunSerializer(many=True)
    created_at = serializers.DateTimeField(source="launch.created_at")

    def get_url(self, progress: LaunchProgress) -> str:
        return str(self.context["request"].build_absolute_uri(progress.launch.get_absolute_url()))


class _LaunchView(generics.GenericAPIView[Launch]):
    permission_classes = [IsAuthenticated]
    serializer_class = LaunchSerializer

    @property
    def person(self) -> User:
        return cast(User, self.request.user)

    def launch(self, id: UUID) -> Launch:
        return get_object_or_404(launching.visible_launches(self.person), id=id)

    def reply(self, launch: Launch, status: int = 200) -> Response:
        return Response(self.get_serializer(progress_of(launch)).data, status=status)


class LaunchOptions(_LaunchView):
    @extend_schema(responses=LaunchOptionsSerializer)
    def get(self, request: Request) -> Response:
        """The models and harnesses that this site runs, and what you may still spend."""
        launching.check_may_launch(self.person)
        offer = read_configuration()
        options = {
            "models": offer.models.values(),
            "harnesses": offer.harnesses.values(),
            "allowance_left": budgets.allowance_left(self.person),
        }
        return Response(LaunchOptionsSerializer(options).data)


class LaunchEstimate(_LaunchView):
    @extend_schema(request=PlanSerializer, responses=EstimateSerializer)
    def post(self, request: Request) -> Response:
        """What a launch would cost. Nothing starts."""
        launching.check_may_launch(self.person)
        form = PlanSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        return Response(EstimateSerializer(planning.estimate(form.plan(self.person))).data)


class LaunchList(_LaunchView):
    @extend_schema(operation_id="launches_list", responses=LaunchSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Your launches and your teams', newest first."""
        launches = launching.visible_launches(self.person)
        page = self.paginate_queryset(launches.filter(owner__in=access.owners_for(self.person)))
        listed = self.get_serializer(progress_of_each(page or []), many=True)
        return self.get_paginated_response(listed.data)

    @extend_schema(request=NewLaunchSerializer, responses={202: LaunchSerializer})
    def post(self, request: Request) -> Response:
        """Start a run of each model in each harness, for each repeat."""
        launching.check_may_launch(self.person)
        form = NewLaunchSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        return self.reply(form.start(self.person), 202)


class LaunchDetail(_LaunchView):
    def get(self, request: Request, id: UUID) -> Response:
        """A launch's progress and spend."""
        return self.reply(self.launch(id))


class LaunchResume(_LaunchView):
    @extend_schema(request=ResumeSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """Try its paused tasks now, with a larger budget if you give one."""
        launch, form = self.launch(id), ResumeSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        launching.resume(launch, self.person, form.validated_data.get("budget"))
        return self.reply(launch)


class LaunchCancel(_LaunchView):
    @extend_schema(request=None)
    def post(self, request: Request, id: UUID) -> Response:
        """Stop all of its unfinished runs, for good."""
        launching.cancel(launch := self.launch(id), self.person)
        return self.reply(launch)


class LaunchPublish(_LaunchView):
    @extend_schema(request=None)
    def post(self, request: Request, id: UUID) -> Response:
        """Publish all of its runs, each once it is graded."""
        launching.publish(launch := self.launch(id), self.person)
        return self.reply(launch)
