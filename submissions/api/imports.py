"""Import results that were graded elsewhere."""

from typing import cast

from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from leaderboard.api.errors import ProblemSerializer
from leaderboard.models import Run, User
from submissions.api.serializers import RunSerializer
from submissions.imports.serializers import ImportSerializer
from submissions.imports.storing import Imported


class ImportedSerializer(serializers.Serializer[Imported]):
    format = serializers.CharField(help_text="The format that was recognised.")
    created = serializers.IntegerField(help_text="How many of the runs are new.")
    runs = RunSerializer(many=True)
    warnings = ProblemSerializer(many=True)


class Imports(generics.GenericAPIView[Run]):
    permission_classes = [IsAuthenticated]
    parser_classes = [MultiPartParser]

    @extend_schema(
        request=ImportSerializer, responses={200: ImportedSerializer, 201: ImportedSerializer}
    )
    def post(self, request: Request) -> Response:
        """Import results. Repeating the request gives the same runs, with status 200."""
        form = ImportSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        imported = form.import_for(cast(User, request.user))
        body = ImportedSerializer(imported, context={"request": request}).data
        return Response(body, status=201 if imported.created else 200)
