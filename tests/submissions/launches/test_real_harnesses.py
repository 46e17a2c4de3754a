"""One launch of two models in three real harnesses, against providers as strict as real ones."""

import json
import shlex
import shutil
from collections import Counter

import httpx
import pytest

from tests.authoring.solve.streaming_model import INPUT, KEY, OUTPUT, streaming_model
from tests.authoring.solve.test_real_harnesses import (  # noqa: F401
    HARNESSES,
    STARTER,
    TASK,
    programs,
)
from tests.containers import RIGHT, write_task
from tests.live import Site

pytestmark = pytest.mark.slow

LAUNCHED = {"claude-code": "claude", "codex": "codex", "opencode": "opencode"}
PROVIDER = """
[providers.{name}]
url = "{url}/v1"
key_variable = "LAB_KEY"
apis = ["chat", "responses", "messages"]
models.{name}-model.price = {{ input = 1000, output = 5000 }}
"""
COST = (1000 * INPUT + 5000 * OUTPUT) / 1e6
TOKENS = """
from django.db.models import F, Sum
from submissions.models import ModelCall
calls = ModelCall.objects.values_list("served_model")
given = Sum(F("fresh_input") + F("cache_read") + F("cache_write"))
print(__import__("json").dumps({m: rest for m, *rest in calls.annotate(a=given, b=Sum("output"))}))
"""


def starter_task(folder):
    shutil.copytree(STARTER / "benchmark/cases" / TASK, folder / "cases" / TASK)
    shutil.copy(STARTER / "benchmark/benchmark.toml", folder)
    solution = (STARTER / "runs/complete" / TASK / "style.css").read_text()
    return f"printf %s {shlex.quote(solution)} > style.css"


def container_task(folder):
    write_task(folder / "sums")
    return f"printf %s {shlex.quote(RIGHT)} > /app/sums.py"


@pytest.mark.parametrize("write_benchmark", [starter_task, container_task])
def test_one_launch_fills_the_grid(programs, write_benchmark, tmp_path):  # noqa: F811
    solve = write_benchmark(tmp_path / "benchmark")
    with streaming_model(solve) as able, streaming_model("true") as idle:
        providers = {"able": able, "idle": idle}
        offer = [PROVIDER.format(name=name, url=each.url) for name, each in providers.items()]
        offer += [
            f'[harnesses.{key}]\nversion = "{HARNESSES[key][1]}"\nprogram = "{programs / name}"\n'
            for key, name in LAUNCHED.items()
        ]
        (configuration := tmp_path / "launches.toml").write_text("".join(offer))
        site = Site.at(
            tmp_path,
            FULLPASS_LAUNCH_CONFIG=str(configuration),
            FULLPASS_AGENT_SLOTS="2",
            # So that the scripted providers' are the only addresses in reach.
            FULLPASS_NPM_REGISTRY=able.url,
            LAB_KEY=KEY,
        )
        site.run("benchmark", "add", tmp_path / "benchmark", "--slug", "one-task")
        site.environment["FULLPASS_TOKEN"] = site.token()
        command = ["launch", f"--site={site.url}", "--benchmark=one-task", "--repeats=2"]
        command += [f"--model={name}-model" for name in providers]
        command += [f"--harness={key}" for key in LAUNCHED]
        with site.serving("--empty"):
            done = site.run(*command, "--budget=10000", "--publish", "--wait", "--json")
            rows = site.api().get("benchmarks/one-task/leaderboard/").json()["results"]
            grid = httpx.get(f"{site.url}/b/one-task/grid/", timeout=60).text

    assert grid.count("data-cell") == grid.count(">Run by this site<") == 6
    outcomes = Counter((row["model"]["name"], row["runs"], row["full_pass"]) for row in rows)
    assert outcomes == {("able-model", 2, 100): 3, ("idle-model", 2, 0): 3}
    for row in rows:
        assert row["harness"]["version"] == HARNESSES[row["harness"]["slug"]][1]
        assert row["conditions"]["served_models"] == [row["model"]["name"]]
        assert row["effort"]["tokens_per_task"] == 2 * (INPUT + OUTPUT)
        assert row["effort"]["cost_per_task"] == pytest.approx(2 * COST)
    calls = {f"{name}-model": len(each.requests) for name, each in providers.items()}
    counted = json.loads(site.run("shell", "--no-imports", "-c", TOKENS).stdout)
    assert counted == {model: [n * INPUT, n * OUTPUT] for model, n in calls.items()}
    assert json.loads(done.stdout)["spent"] == pytest.approx(sum(calls.values()) * COST)
