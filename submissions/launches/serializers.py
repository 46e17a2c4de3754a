"""What a person asks of a launch. The page and the API check it with the same serializers."""

import math
from typing import Any

from rest_framework import serializers

from fullpass_formats.runs.turns import MOST_FOLLOW_UPS
from leaderboard import access
from leaderboard.benchmarks.loading import find_version
from leaderboard.models import User
from submissions.launches import launching
from submissions.launches.budgets import MOST_DOLLARS
from submissions.launches.planning import MOST_REPEATS, Plan, make_plan
from submissions.models import Launch


class DollarsField(serializers.FloatField):
    def __init__(self, least: float = 0.01, **options: Any) -> None:
        message = f"Give a number of US dollars, from {least:g} to {MOST_DOLLARS:,}."
        kinds = ("required", "null", "invalid", "min_value", "max_value", "max_string_length")
        options |= {"min_value": least, "max_value": MOST_DOLLARS}
        super().__init__(error_messages=dict.fromkeys(kinds, message), **options)

    def to_internal_value(self, data: Any) -> float:
        # NaN is neither too small nor too large, and no cost would ever exceed it.
        if math.isnan(amount := super().to_internal_value(data)):
            self.fail("invalid")
        return amount


def _names(noun: str, help_text: str) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.CharField(max_length=100),
        allow_empty=False,
        max_length=100,
        help_text=help_text,
        error_messages=dict.fromkeys(["required", "empty"], f"Choose at least one {noun}."),
    )


def _count(noun: str, least: int, most: int, help_text: str) -> serializers.IntegerField:
    message = f"Give a whole number of {noun}, from {least} to {most}."
    return serializers.IntegerField(
        default=least,
        min_value=least,
        max_value=most,
        help_text=help_text,
        error_messages=dict.fromkeys(["invalid", "min_value", "max_value"], message),
    )


class PlanSerializer(serializers.Serializer[Any]):
    benchmark = serializers.CharField(max_length=100, help_text="Its slug.")
    models = _names("model", "As `launches/options/` names them.")
    harnesses = _names("harness", "Their keys in `launches/options/`.")
    repeats = _count("repeats", 1, MOST_REPEATS, "Runs of each model in each harness.")
    follow_ups = _count("follow-ups", 0, MOST_FOLLOW_UPS, "More turns on an unfinished task.")
    team = serializers.CharField(
        max_length=150,
        required=False,
        allow_blank=True,
        help_text="A team of yours, which then owns the runs.",
    )

    def plan(self, person: User) -> Plan:
        given = self.validated_data
        owner = access.owner_named(person, given.get("team", ""))
        asked = (given[name] for name in ("models", "harnesses", "repeats", "follow_ups"))
        return make_plan(person, owner, find_version(given["benchmark"]), *asked)


class NewLaunchSerializer(PlanSerializer):
    budget = DollarsField(help_text="The most that all of its agents may spend, in US dollars.")
    publish = serializers.BooleanField(default=False, help_text="Publish each run once graded.")
    key = serializers.UUIDField(
        required=False, help_text="Any new UUID. Sending it again gives the same launch."
    )

    def start(self, person: User) -> Launch:
        given = self.validated_data
        plan = self.plan(person)
        return launching.start(
            plan, given["budget"], publish=given["publish"], key=given.get("key")
        )


class ResumeSerializer(serializers.Serializer[Any]):
    budget = DollarsField(required=False, help_text="The new total, in US dollars.")


class AllowanceSerializer(serializers.Serializer[Any]):
    amount = DollarsField(least=0)
