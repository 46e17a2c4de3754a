import pytest
from django.utils import timezone

from fullpass_formats.runs.effort import Effort
from leaderboard.models import LanguageModel
from leaderboard.results.effort import summarise

MILLION = 1_000_000
SONNET = LanguageModel(name="Claude Sonnet 4.5", slug="claude-sonnet-4.5")
TOKENS = dict.fromkeys(("fresh_input", "cache_read", "cache_write", "output"), MILLION)


def test_tokens_without_a_cost_are_priced_at_the_base_rates_and_marked():
    summary = summarise([Effort(source="parsed", **TOKENS)], SONNET)
    # Anthropic's list prices for a million tokens: input, cache read, cache write, output.
    assert summary["cost_per_task"] == pytest.approx(3 + 0.3 + 3.75 + 15)
    assert summary["cost_estimated_for"] == 1
    assert summary["prices_as_of"] == timezone.now().date().isoformat()


def test_a_reported_cost_is_never_replaced():
    summary = summarise([Effort(source="parsed", cost_usd=2, **TOKENS)], SONNET)
    assert summary["cost_per_task"] == 2
    assert "cost_estimated_for" not in summary


def test_an_unknown_model_has_no_cost():
    unknown = LanguageModel(name="Our own", slug="our-own")
    assert "cost_per_task" not in summarise([Effort(source="parsed", **TOKENS)], unknown)
