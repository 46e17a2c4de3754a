"""The read API."""

from typing import Any
from uuid import UUID

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from leaderboard.access import visible_runs
from leaderboard.analysis.comparisons import cached_comparison, find_rows
from leaderboard.api.serializers import (
    BenchmarkSerializer,
    BoardQuerySerializer,
    BoardSerializer,
    EntrySerializer,
)
from leaderboard.boards.ranking import BoardQuery, find_board
from leaderboard.models import Benchmark, Grader
from leaderboard.results.private_rows import row_of, standings_of
from leaderboard.reviews.report_cards import report_card, visible_graders

BENCHMARKS = Benchmark.objects.select_related("current_version").prefetch_related(
    "versions", "current_version__task_sets"
)


class BenchmarkList(generics.ListAPIView[Benchmark]):
    """Every benchmark on this site."""

    queryset = BENCHMARKS
    serializer_class = BenchmarkSerializer


class BenchmarkDetail(generics.RetrieveAPIView[Benchmark]):
    """One benchmark."""

    queryset = BENCHMARKS
    serializer_class = BenchmarkSerializer
    lookup_field = "slug"


class Leaderboard(APIView):
    @extend_schema(parameters=[BoardQuerySerializer], responses=BoardSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The ranking of one benchmark version, track, provenance and grader."""
        benchmark = get_object_or_404(Benchmark, slug=slug)
        board = find_board(benchmark, BoardQuery.from_parameters(request.query_params))
        pages = PageNumberPagination()
        rows = pages.paginate_queryset(board.rows, request)
        reply = {
            "benchmark": benchmark.slug,
            "version": board.version.label,
            "track": board.task_set.key,
            "provenance": board.provenance,
            "grader": board.grader.slug if board.grader else None,
            "subset_of": board.version.subset_of,
            "left_out": board.task_set.omitted,
            "floor": board.floor,
            "sort": board.sort,
            "count": len(board.rows),
            "next": pages.get_next_link(),
            "previous": pages.get_previous_link(),
            "results": rows,
        }
        return Response(BoardSerializer(reply).data)


class DifferenceSerializer(serializers.Serializer[Any]):
    difference = serializers.FloatField(help_text="A minus B, in points.")
    interval = serializers.ListField(child=serializers.FloatField(), min_length=2, max_length=2)
    a_only = serializers.IntegerField(help_text="The number of tasks on which A is ahead.")
    b_only = serializers.IntegerField()
    p_value = serializers.FloatField()
    test = serializers.ChoiceField(["mcnemar", "sign_flip"])


class DifferingTaskSerializer(serializers.Serializer[Any]):
    task = serializers.CharField()
    a_full_pass = serializers.FloatField()
    b_full_pass = serializers.FloatField()
    a_strict = serializers.FloatField(allow_null=True)
    b_strict = serializers.FloatField(allow_null=True)


class ComparisonSerializer(serializers.Serializer[Any]):
    a = EntrySerializer()
    b = EntrySerializer()
    full_pass = DifferenceSerializer()
    strict = DifferenceSerializer(allow_null=True, help_text="Null unless both report coverage.")
    tasks_to_settle = serializers.IntegerField(
        allow_null=True,
        help_text="About how many tasks would settle an undecided gap in completion of this size.",
    )
    p_on_these_tasks = serializers.FloatField(
        help_text="One-sided, from the repeats: whether the row that finished fewer is worse on "
        "these very tasks. Each `p_value` is two-sided, and about other tasks like them."
    )
    sentence = serializers.CharField()
    warnings = serializers.ListField(child=serializers.CharField())
    tasks = DifferingTaskSerializer(many=True, help_text="The tasks on which they differ.")


class RowPairSerializer(serializers.Serializer[Any]):
    a = serializers.UUIDField(help_text="A row's id, or that of a run, which stands for its row.")
    b = serializers.UUIDField(help_text="Another row or run of the same board.")


class Compare(APIView):
    @extend_schema(parameters=[RowPairSerializer], responses=ComparisonSerializer)
    def get(self, request: Request) -> Response:
        """A paired test of two rows."""
        a, b = find_rows([request.query_params.get(side, "") for side in "ab"], request.user)
        return Response(ComparisonSerializer(cached_comparison(a, b, request.user, request)).data)


class StandingSerializer(serializers.Serializer[Any]):
    row = EntrySerializer(help_text="The mean of the run and of its repeats that you may see.")
    is_private = serializers.BooleanField(help_text="If so, the row is on no board.")
    rank = serializers.IntegerField(help_text="By completion, among the public rows and itself.")
    rank_range = serializers.ListField(child=serializers.IntegerField(), min_length=2, max_length=2)
    rows = serializers.IntegerField(help_text="How many it is ranked among, itself included.")


class RunRank(APIView):
    @extend_schema(responses=StandingSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """Where a run's row ranks, or would rank if it were published with its repeats."""
        row = row_of(get_object_or_404(visible_runs(request.user), id=id), request.user)
        [standing] = standings_of([row])
        reply = {"row": row, "is_private": row.is_private, **standing._asdict()}
        return Response(StandingSerializer(reply).data)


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
