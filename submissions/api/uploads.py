"""Upload an archive in parts, and carry on after a cut."""

from typing import Any, cast
from uuid import UUID

from django.conf import settings
from django.http import Http404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from fullpass_formats.problems import InvalidInput
from leaderboard.api.errors import ErrorsSerializer
from leaderboard.api.parsers import BoundedJSONParser
from leaderboard.models import RunStatus, User
from submissions.api.serializers import RunSerializer
from submissions.models import Upload
from submissions.uploads import intake, parts
from submissions.uploads.serializers import OpenUploadSerializer, UploadBatchSerializer


class LimitsSerializer(serializers.Serializer[Any]):
    archive_bytes = serializers.IntegerField()
    unpacked_bytes = serializers.IntegerField()
    entries = serializers.IntegerField(help_text="Files and folders in an archive.")
    depth = serializers.IntegerField(help_text="Levels in a path.")
    json_bytes = serializers.IntegerField()


class UploadSerializer(serializers.Serializer[Upload]):
    run = RunSerializer(help_text="Its id is the upload's too.")
    size = serializers.IntegerField()
    offset = serializers.SerializerMethodField(help_text="Where the next part starts.")
    part_size = serializers.SerializerMethodField(help_text="How many bytes to send at a time.")

    def get_offset(self, upload: Upload) -> int:
        return parts.offset_of(upload)

    def get_part_size(self, upload: Upload) -> int:
        return settings.UPLOAD_PART_BYTES


class WrongOffsetSerializer(ErrorsSerializer):
    offset = serializers.IntegerField(help_text="Where the next part starts.")


class UploadLimits(APIView):
    @extend_schema(responses=LimitsSerializer)
    def get(self, request: Request) -> Response:
        """The most that this site takes in one upload."""
        return Response(LimitsSerializer(parts.limits()).data)


class _UploadView(generics.GenericAPIView[Upload]):
    permission_classes = [IsAuthenticated]
    serializer_class = UploadSerializer

    def own_upload(self, upload_id: UUID) -> Upload:
        try:
            return parts.find(cast(User, self.request.user), upload_id)
        except Upload.DoesNotExist:
            raise Http404("You have no upload with this id.") from None

    def reply(self, upload: Upload, status: int = 200, *, is_repeat: bool = False) -> Response:
        context = {"request": self.request, "is_repeat": is_repeat}
        return Response(UploadSerializer(upload, context=context).data, status=status)

    def opened(self, upload: Upload) -> Response:
        return self.reply(upload, is_repeat=upload.run.status != RunStatus.UPLOADING)

    def handle_exception(self, exc: Exception) -> Response:
        response = super().handle_exception(exc)
        if isinstance(exc, parts.WrongOffset):
            response.status_code, response.data["offset"] = 409, exc.offset
        return response


class UploadList(_UploadView):
    @extend_schema(request=OpenUploadSerializer, responses={200: UploadSerializer})
    def post(self, request: Request) -> Response:
        """Open an upload. Repeating the request gives the same one, and how far it has come."""
        form = OpenUploadSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        upload = intake.open_upload(*form.opening(cast(User, request.user)))
        return self.opened(upload)


class OpenedBatchSerializer(serializers.Serializer[Any]):
    uploads = UploadSerializer(many=True, help_text="In the order of the request.")


class UploadBatch(_UploadView):
    parser_classes = [BoundedJSONParser]

    @extend_schema(request=UploadBatchSerializer, responses={200: OpenedBatchSerializer})
    def post(self, request: Request) -> Response:
        """Open several uploads, or none if the quota has no room for all that are new."""
        form = UploadBatchSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        uploads = intake.open_uploads(form.openings(cast(User, request.user)))
        return Response({"uploads": [self.opened(upload).data for upload in uploads]})


class UploadDetail(_UploadView):
    def get(self, request: Request, id: UUID) -> Response:
        """How much of an upload of yours the site holds."""
        return self.reply(self.own_upload(id))


class UploadPartView(_UploadView):
    @extend_schema(
        request={"application/octet-stream": OpenApiTypes.BINARY},
        responses={200: UploadSerializer, 409: WrongOffsetSerializer},
    )
    def put(self, request: Request, id: UUID, offset: int) -> Response:
        """Add the request's body to the upload, if `offset` is how much the site holds."""
        upload = self.own_upload(id)
        if request.stream is None:
            message = "The part is empty. Send its bytes as the body, with a Content-Length."
            raise InvalidInput.because("part_empty", message)
        size = int(request.META["CONTENT_LENGTH"])
        upload = parts.add_part(upload, offset, size, request.stream.read)
        return self.reply(upload)


class UploadFinish(_UploadView):
    @extend_schema(request=None, responses={202: UploadSerializer, 409: WrongOffsetSerializer})
    def post(self, request: Request, id: UUID) -> Response:
        """Have the upload checked and graded. Follow the run in this reply."""
        upload = intake.finish_upload(self.own_upload(id), cast(User, request.user))
        return self.reply(upload, 202, is_repeat=upload.pk != id)
