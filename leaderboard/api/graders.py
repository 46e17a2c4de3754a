"""The graders' report cards, as JSON."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from leaderboard.models import Grader
from leaderboard.reviews.report_cards import report_card, visible_graders


class ShareSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField()
    total = serializers.IntegerField()
    percent = serializers.FloatField(allow_null=True, help_text="Null until measured.")


class AgreementSerializer(ShareSerializer):
    kappa = serializers.FloatField(allow_null=True, help_text="Cohen's. Null where undefined.")


class ReportCardSerializer(serializers.Serializer[Any]):
    slug = serializers.CharField(source="grader.slug")
    name = serializers.CharField(source="grader")
    judge_model = serializers.CharField(source="grader.judge_model", allow_blank=True)
    refuter_model = serializers.CharField(source="grader.refuter_model", allow_blank=True)
    mode = serializers.CharField(source="grader.mode")
    prompt_digest = serializers.CharField(source="grader.prompt_digest", allow_blank=True)
    settings = serializers.DictField(
        source="grader.identity.changed_settings",
        help_text="Those that can change a verdict and are not default.",
    )
    overturned = ShareSerializer(source="measures.overturned")
    unreadable_replies = ShareSerializer(source="measures.unreadable")
    repeat_agreement = AgreementSerializer(source="measures.repeats")
    check_agreement = AgreementSerializer(source="measures.checks")
    reviewer_agreement = AgreementSerializer(source="measures.reviewers")
    reviewed = ShareSerializer(source="measures.reviewed")


class GraderList(generics.GenericAPIView[Grader]):
    @extend_schema(operation_id="graders_list", responses=ReportCardSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The report card of every grader with a published run."""
        graders = self.paginate_queryset(visible_graders(request.user)) or []
        cards = [report_card(grader) for grader in graders]
        return self.get_paginated_response(ReportCardSerializer(cards, many=True).data)


class GraderDetail(generics.GenericAPIView[Grader]):
    serializer_class = ReportCardSerializer

    def get(self, request: Request, slug: str) -> Response:
        """One grader's report card."""
        grader = get_object_or_404(visible_graders(request.user), slug=slug)
        return Response(self.get_serializer(report_card(grader)).data)
