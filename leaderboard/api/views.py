"""The read API."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from leaderboard.api.serializers import (
    BenchmarkSerializer,
    BoardQuerySerializer,
    BoardSerializer,
)
from leaderboard.boards.ranking import BoardQuery, find_board
from leaderboard.models import Benchmark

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
