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
from fullpass_formats.runs.submitted_apps import AppShape
from leaderboard.benchmarks import loading
from leaderboard.benchmarks.case_files import starting_entries
from leaderboard.benchmarks.task_settings import app_shape
from leaderboard.models import BenchmarkVersion, Task


class StartingAppSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    files = serializers.DictField(
        child=serializers.CharField(), help_text="The SHA-256 of each starting file."
    )
    entry_files = serializers.ListField(
        child=serializers.CharField(),
        help_text="A finished app has one of these at its top. Empty where none is needed.",
    )
    executable = serializers.ListField(
        child=serializers.CharField(),
        help_text="The starting files that are executable, besides those that start with `#!`.",
    )
    links = serializers.DictField(
        child=serializers.CharField(), help_text="The target of each starting link."
    )
    keeps_links = serializers.BooleanField(help_text="If not, a link is graded as a copy.")
    takes_layer = serializers.BooleanField(help_text="Whether it runs in a container.")
    left_out = serializers.BooleanField(
        help_text="It needs a process left running, so it is not graded, and a run may lack it."
    )
    changes_only = serializers.BooleanField(
        help_text="A Harbor task's folder holds only files to lay over its working directory."
    )


class _Query(serializers.Serializer[Any]):
    files = serializers.BooleanField(
        default=True,
        help_text="`false` is faster, and leaves out `keeps_links` and all that is about files.",
    )


class StartingAppsSerializer(serializers.Serializer[Any]):
    version = serializers.CharField()
    gradable = serializers.BooleanField(help_text="False where results can only be imported.")
    require_logs = serializers.BooleanField()
    count = serializers.IntegerField()
    next = serializers.URLField(allow_null=True)
    previous = serializers.URLField(allow_null=True)
    results = StartingAppSerializer(many=True)


class TaskList(APIView):
    @extend_schema(
        operation_id="benchmarks_tasks_list", parameters=[_Query], responses=StartingAppsSerializer
    )
    def get(self, request: Request, slug: str) -> Response:
        """The tasks of a benchmark's current version."""
        try:
            version = loading.find_version(slug)
        except InvalidInput as refusal:
            raise NotFound(refusal.problems[0].message, refusal.problems[0].code) from None
        pages, tasks = PageNumberPagination(), version.tasks.all()
        (query := _Query(data=request.query_params.dict())).is_valid(raise_exception=True)
        page = pages.paginate_queryset(tasks, request) or []
        results = [_starting_app(task, query.validated_data["files"]) for task in page]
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


def _starting_app(task: Task, with_files: bool) -> dict[str, object]:
    shape = app_shape(task) if with_files and task.tree else AppShape((), {})
    entries = starting_entries(task) if with_files and task.tree else {}
    return {
        "id": task.key,
        "files": {path: entry.digest for path, entry in entries.items() if entry.digest},
        "entry_files": shape.entry_files,
        "executable": [path for path, entry in entries.items() if entry.mode],
        "links": {path: entry.link for path, entry in entries.items() if entry.link},
        "keeps_links": shape.keeps_links,
        "takes_layer": task.needs_engine,
        "left_out": task.needs_running_process,
        "changes_only": task.is_harbor,
    }
