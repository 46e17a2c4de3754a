"""Submit runs, follow them, and act on them."""

from typing import Any, cast
from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.http import FileResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.exceptions import NotFound
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from fullpass_formats.control_characters import storable
from fullpass_formats.grades.results import PATCH
from leaderboard import access
from leaderboard.models import Dispute, Run, Task, TaskResult, User
from leaderboard.results import evidence, turns
from leaderboard.results.effort import efforts_by_task
from leaderboard.reviews.disputes import open_dispute
from leaderboard.views.evidence import file_response
from submissions.actions import act
from submissions.api.serializers import RunSerializer, TaskSerializer
from submissions.progress import task_progress, tasks_of
from submissions.uploads import intake
from submissions.uploads.serializers import ArchiveSubmissionSerializer


def visible_run(request: Request, run_id: UUID) -> Run:
    return get_object_or_404(access.visible_runs(request.user), id=run_id)


class RunList(generics.GenericAPIView[Run]):
    permission_classes = [IsAuthenticated]
    parser_classes = [MultiPartParser]
    serializer_class = RunSerializer

    @extend_schema(operation_id="runs_list", responses=RunSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Your own runs and your teams', newest first."""
        runs = access.own_runs(request.user)
        page = self.paginate_queryset(runs.order_by("-created_at"))
        return self.get_paginated_response(self.get_serializer(page, many=True).data)

    @extend_schema(request=ArchiveSubmissionSerializer, responses={202: RunSerializer})
    def post(self, request: Request) -> Response:
        """Submit a run. Repeating the request gives the same run."""
        form = ArchiveSubmissionSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        submission = form.submission(cast(User, request.user))
        receipt = intake.receive(submission, form.validated_data["archive"])
        context = {"request": request, "is_repeat": receipt.is_repeat}
        return Response(RunSerializer(receipt.run, context=context).data, status=202)


class RunDetail(generics.GenericAPIView[Run]):
    serializer_class = RunSerializer

    def get(self, request: Request, id: UUID) -> Response:
        """A run's state, and its scores once it is graded."""
        return Response(self.get_serializer(visible_run(request, id)).data)


class RunAction(generics.GenericAPIView[Run]):
    serializer_class = RunSerializer

    @extend_schema(request=None)
    def post(self, request: Request, id: UUID, action: str) -> Response:
        """Act on a run of yours."""
        run = visible_run(request, id)
        act(run, action, cast(User, request.user))
        return Response(self.get_serializer(run).data)


class RunTasks(generics.GenericAPIView[Task]):
    @extend_schema(operation_id="runs_tasks_list", responses=TaskSerializer(many=True))
    def get(self, request: Request, id: UUID) -> Response:
        """Each task's progress and result."""
        run = visible_run(request, id)
        tasks = self.paginate_queryset(tasks_of(run.assessment).prefetch_related("criteria")) or []
        page = task_progress(run.assessment, tasks)
        context = {
            "detail": access.detail_for(request.user, run),
            "is_owner": access.is_owner(request.user, run),
            "efforts": efforts_by_task(run, tasks),
            "later_efforts": turns.efforts_of(run, tasks),
            "shown": {},
            "request": request,
        }
        return self.get_paginated_response(TaskSerializer(page, many=True, context=context).data)


class TaskDiff(generics.GenericAPIView[TaskResult]):
    @extend_schema(operation_id="runs_tasks_diff", responses={(200, "text/plain"): str})
    def get(self, request: Request, id: UUID, key: str) -> FileResponse:
        """What the run changed in one task. Where criteria are hidden, the public gets a 404."""
        run = visible_run(request, id)
        results = TaskResult.objects.filter(assessment=run.assessment_id)
        result = get_object_or_404(results, task__key=storable(key))
        is_owner = access.is_owner(request.user, run)
        shown = evidence.show(result, access.detail_for(request.user, run), to_owner=is_owner)
        if PATCH not in shown.files:
            raise NotFound("This task has no diff that you may see.")
        return file_response(shown.files[PATCH], "diff", PATCH)


class DisputeSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(read_only=True)
    task = serializers.CharField(help_text="The task's id.")
    reason = serializers.CharField(help_text="Read by maintainers, and never published.")
    grader = serializers.CharField(source="grader.slug", read_only=True)
    state = serializers.ChoiceField(Dispute.State.choices, read_only=True)
    answer = serializers.CharField(
        read_only=True, help_text="What the maintainer who closed it wrote, if anything."
    )
    created_at = serializers.DateTimeField(read_only=True)
    closed_at = serializers.DateTimeField(read_only=True, allow_null=True)


class RunDisputes(generics.GenericAPIView[Dispute]):
    permission_classes = [IsAuthenticated]
    serializer_class = DisputeSerializer

    @extend_schema(operation_id="runs_disputes_list", responses=DisputeSerializer(many=True))
    def get(self, request: Request, id: UUID) -> Response:
        """The disputes of a run of yours, oldest first."""
        run = visible_run(request, id)
        if not access.may_change(request.user, run):
            raise PermissionDenied("Only its owner or a maintainer can see a run's disputes.")
        page = self.paginate_queryset(run.disputes.select_related("task", "grader"))
        return self.get_paginated_response(self.get_serializer(page, many=True).data)

    @extend_schema(responses={201: DisputeSerializer})
    def post(self, request: Request, id: UUID) -> Response:
        """Ask a maintainer to review one task of a run of yours."""
        run = visible_run(request, id)
        form = self.get_serializer(data=request.data)
        form.is_valid(raise_exception=True)
        task, reason = form.validated_data["task"], form.validated_data["reason"]
        dispute = open_dispute(run, cast(User, request.user), task, reason)
        return Response(self.get_serializer(dispute).data, status=201)
