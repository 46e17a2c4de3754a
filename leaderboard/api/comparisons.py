"""The API for comparing two rows."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from leaderboard.analysis.comparisons import cached_comparison, find_row
from leaderboard.api.serializers import EntrySerializer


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
    sentence = serializers.CharField()
    warnings = serializers.ListField(child=serializers.CharField())
    tasks = DifferingTaskSerializer(many=True, help_text="The tasks on which they differ.")


class RowPairSerializer(serializers.Serializer[Any]):
    a = serializers.UUIDField(help_text="A row's id.")
    b = serializers.UUIDField(help_text="Another row of the same board.")


class Compare(APIView):
    @extend_schema(parameters=[RowPairSerializer], responses=ComparisonSerializer)
    def get(self, request: Request) -> Response:
        """A paired test of two rows."""
        a, b = (find_row(request.query_params.get(side, ""), side) for side in "ab")
        return Response(ComparisonSerializer(cached_comparison(a, b, request.user, request)).data)
