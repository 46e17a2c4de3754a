"""One set of rules for the site's variables and the pipeline's."""

import re
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured

from fullpass.environment import SiteVariables, read_site_variables
from grading.options import GradingOptions

JUDGE = {"FULLPASS_JUDGE_MODEL": "openai:a"}
SWITCHES = {
    "FULLPASS_DEBUG": lambda given: SiteVariables.read(given).debug,
    "FULLPASS_RATE_LIMITS": lambda given: SiteVariables.read(given).rate_limits,
    "FULLPASS_NO_SANDBOX": lambda given: not GradingOptions.from_environment(given).sandbox,
    "FULLPASS_JUDGE_IMAGES": lambda given: judging(given).judge.sees_images,
    "FULLPASS_REFUTER_IMAGES": lambda given: judging(given).refuter.sees_images,
}


def judging(given):
    return GradingOptions.from_environment(JUDGE | given).judging


@pytest.mark.parametrize("variable", SWITCHES)
@pytest.mark.parametrize(
    ("words", "meaning"), [("1 true TRUE yes on", True), ("0 false False no off", False)]
)
def test_every_switch_takes_the_same_words(variable, words, meaning):
    for word in words.split():
        assert SWITCHES[variable]({variable: f" {word}\n"}) is meaning


@pytest.mark.parametrize(
    ("variable", "text", "field", "value"),
    [
        ("FULLPASS_PROXIES", "007", "proxies", 7),
        ("FULLPASS_DAILY_RUNS", "0", "daily_runs", 0),
        ("FULLPASS_DAILY_RUNS", "  ", "daily_runs", 5),
        ("FULLPASS_HOSTS", "a.test, b.test [::2]", "hosts", ("a.test", "b.test", "[::2]")),
        ("FULLPASS_SECRET_KEY", '["not", "json"]', "secret_key", '["not", "json"]'),
        ("FULLPASS_FRONT_BENCHMARK", "null", "front_benchmark", "null"),
        ("REDIS_URL", "redis://:a%2Fb@cache/1", "redis_url", "redis://:a%2Fb@cache/1"),
        ("DATABASE_URL", "postgres:///fullpass", "database_url", "postgres:///fullpass"),
        ("database_url", "another program's", "database_url", ""),
        ("FULLPASS_DATABASE_URL", "postgres:///other", "database_url", ""),
    ],
)
def test_values_read_as_they_did_in_the_first_release(variable, text, field, value):
    assert getattr(SiteVariables.read({variable: text}), field) == value


def test_a_number_may_have_underscores():
    assert judging({"FULLPASS_JUDGE_BUDGET_TOKENS": "5_000_000"}).budget_tokens == 5_000_000


def test_a_given_environment_hides_that_of_the_process(monkeypatch):
    monkeypatch.setenv("FULLPASS_NO_SANDBOX", "1")
    assert GradingOptions.from_environment({}).sandbox is True


def test_one_refusal_names_every_bad_variable_and_quotes_no_value(monkeypatch):
    bad = {
        "FULLPASS_DEBUG": "hunter2",
        "FULLPASS_WEB_WORKERS": "0",
        "FULLPASS_LOG_FORMAT": "hunter2",
        "FULLPASS_URL": "hunter2.example.org",
        "FULLPASS_SMTP_URL": "smtp://me:hunter2/x@mail",
        "DATABASE_URL": "postgres://me:hunter2/x@db/fullpass",
        "REDIS_URL": "redis://:hunter2/x@cache",
        "FULLPASS_PAGE_SECONDS": "hunter2",
        "FULLPASS_CDN_HOSTS": "me:hunter2@cdn",
        "FULLPASS_JUDGE_MODEL": "hunter2",
        "FULLPASS_REFUTER_URL": "https://me:hunter2@llm",
    }
    for variable, text in bad.items():
        monkeypatch.setenv(variable, text)
    with pytest.raises(ImproperlyConfigured) as refusal:
        read_site_variables()
    assert sorted(re.findall(r"^(\w+): Give ", str(refusal.value), re.MULTILINE)) == sorted(bad)
    assert "hunter2" not in str(refusal.value)


def test_every_variable_of_the_site_is_documented():
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    for name, field in SiteVariables.model_fields.items():
        assert f"`{field.validation_alias or 'FULLPASS_' + name.upper()}`" in page
