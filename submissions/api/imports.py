"""Import results that were graded elsewhere."""

from typing import Any, cast
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import generics, serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from leaderboard.api.errors import ProblemSerializer
from leaderboard.benchmarks.loading import find_version
from leaderboard.models import Run, User
from submissions.api.serializers import RunSerializer
from submissions.imports import jobs, uploads
from submissions.imports.planning import Plan
from submissions.imports.request import Imported, ImportSerializer, import_from
from submissions.imports.storing import store
from submissions.models import ImportJob


class ImportedSerializer(serializers.Serializer[Imported]):
    format = serializers.CharField(help_text="The format that was recognised.")
    created = serializers.IntegerField(help_text="How many of the runs are new.")
    runs = RunSerializer(many=True)
    warnings = ProblemSerializer(many=True)


class ImportJobSerializer(serializers.Serializer[ImportJob]):
    id = serializers.UUIDField()
    state = serializers.CharField(help_text="draft, waiting, running, done or failed.")
    done = serializers.IntegerField(help_text="How many task results are written.")
    total = serializers.IntegerField(help_text="How many there are, or 0 until that is known.")
    errors = ProblemSerializer(many=True)  # type: ignore[assignment]
    result = serializers.SerializerMethodField(help_text="Null until it is done.")

    @extend_schema_field(ImportedSerializer(allow_null=True))
    def get_result(self, job: ImportJob) -> Any:
        imported = jobs.outcome_of(job)
        return ImportedSerializer(imported, context=self.context).data if imported else None


def _planned(request: Request) -> tuple[ImportSerializer, Plan]:
    form, owner = ImportSerializer(data=request.data), cast(User, request.user)
    form.is_valid(raise_exception=True)
    if tasks := form.validated_data.get("tasks"):
        uploads.create_if_new(owner, form.options, tasks, form.validated_data["file"])
    asked = import_from(form.options, owner, find_version(form.options["benchmark"]))
    uploads.admit(owner, form.validated_data["file"])
    return form, uploads.plan_upload(asked, form.validated_data["file"])


class Imports(generics.GenericAPIView[Run]):
    permission_classes = [IsAuthenticated]
    parser_classes = [MultiPartParser]

    @extend_schema(
        request=ImportSerializer, responses={200: ImportedSerializer, 201: ImportedSerializer}
    )
    def post(self, request: Request) -> Response:
        """Import results. Repeating the request gives the same runs, with status 200."""
        imported = store(_planned(request)[1])
        body = ImportedSerializer(imported, context={"request": request}).data
        return Response(body, status=201 if imported.created else 200)


class ImportJobs(generics.GenericAPIView[ImportJob]):
    permission_classes = [IsAuthenticated]
    parser_classes = [MultiPartParser]
    serializer_class = ImportJobSerializer

    @extend_schema(request=ImportSerializer, responses={202: ImportJobSerializer})
    def post(self, request: Request) -> Response:
        """Import results without waiting. A worker stores a large import; a small one is done."""
        form, plan = _planned(request)
        owner, upload = cast(User, request.user), form.validated_data["file"]
        job = uploads.hold(owner, plan.request.version, form.options, upload)
        job.is_large = plan.is_large
        jobs.start(job, plan)
        return Response(self.get_serializer(job).data, status=202)


class ImportJobDetail(generics.GenericAPIView[ImportJob]):
    permission_classes = [IsAuthenticated]
    serializer_class = ImportJobSerializer

    def get(self, request: Request, id: UUID) -> Response:
        """An import's progress, and then its runs. It can be read for a day."""
        job = uploads.find_job(cast(User, request.user), id)
        return Response(self.get_serializer(job).data)
