"""Dispute a task's grade, and follow the dispute."""

from typing import Any, cast
from uuid import UUID

from django.core.exceptions import PermissionDenied
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from leaderboard import access
from leaderboard.models import Dispute, User
from leaderboard.reviews.disputes import open_dispute
from submissions.api.views import visible_run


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
