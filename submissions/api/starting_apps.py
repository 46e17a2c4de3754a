"""A benchmark's task ids and starting files, so that a run can leave out what it did not change."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from fullpass_formats.problems import InvalidInput
from leaderboard.benchmarks import loading
from leaderboard.models import BenchmarkVersion, Task


class StartingAppSerializer(serializers.Serializer[Task]):
    id = serializers.CharField(source="key")
    files = serializers.SerializerMethodField(help_text="The SHA-256 of each starting file.")

    def get_files(self, task: Task) -> dict[str, str]:
        return loading.starting_app(task) if task.tree else {}


class StartingAppsSerializer(serializers.Serializer[Any]):
    version = serializers.CharField()
    gradable = serializers.BooleanField(help_text="False where results can only be imported.")
    require_logs = serializers.BooleanField()
    count = serializers.IntegerField()
    next = serializers.URLField(allow_null=True)
    previous = serializers.URLField(allow_null=True)
    results = StartingAppSerializer(many=True)


class TaskList(APIView):
    @extend_schema(operation_id="benchmarks_tasks_list", responses=StartingAppsSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The tasks of a benchmark's current version."""
        try:
            version = loading.find_version(slug)
        except InvalidInput as refusal:
            raise NotFound(refusal.problems[0].message, refusal.problems[0].code) from None
        pages, tasks = PageNumberPagination(), version.tasks.all()
        results = pages.paginate_queryset(tasks, request)
        reply = {
            "version": version.label,
            "gradable": version.contents == BenchmarkVersion.Contents.APPS,
            "require_logs": version.require_logs,
            "count": tasks.count(),
            "next": pages.get_next_link(),
            "previous": pages.get_previous_link(),
            "results": results,
        }
        return Response(StartingAppsSerializer(reply).data)
