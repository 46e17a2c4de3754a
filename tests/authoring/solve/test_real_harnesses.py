"""The real harness programs against a scripted model, from `fullpass solve` to the site's grid."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import httpx
import pytest
from PIL import Image

from authoring.curate.transcripts import read_transcript
from authoring.gateway.provider import Provider
from authoring.solve.agent import SolveOptions, harness_agent
from authoring.solve.harnesses import ADAPTERS
from authoring.solve.turns import Terms, take_turns
from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.files.trees import read_tree, write_tree
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.logs.run_effort import read_effort
from fullpass_formats.runs.effort import over_cap
from fullpass_formats.runs.run_folder import read_run, shapes_of
from grading.environments.engine import engine_variables
from grading.faults import Stopped
from tests.authoring.solve.streaming_model import (
    CACHE_WRITE,
    INPUT,
    KEY,
    OUTPUT,
    asks_for_a_summary,
    effort_of,
    has_image,
    streaming_model,
)
from tests.containers import RIGHT, write_task
from tests.live import FULLPASS, Site

pytestmark = pytest.mark.slow

# The versions that docs/solving.md names.
HARNESSES = {
    "claude-code": ("@anthropic-ai/claude-code", "2.1.358"),
    "codex": ("@openai/codex", "0.177.3"),
    "opencode": ("opencode-ai", "1.19.5"),
    "qwen-code": ("@qwen-code/qwen-code", "0.24.4"),
}
STARTER = Path(__file__).parents[3] / "examples/starter"
TASK = "pricing-phone-layout"
MODEL = "scripted-model"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """TESTS_HARNESSES may name a folder in which npm has installed them already."""
    if not (folder := os.environ.get("TESTS_HARNESSES")):
        folder = tmp_path_factory.mktemp("harnesses")
        packages = [f"{package}@{version}" for package, version in HARNESSES.values()]
        subprocess.run(["npm", "install", "--no-audit", "--prefix", folder, *packages], check=True)
    return Path(folder, "node_modules/.bin")


@pytest.fixture
def benchmark(tmp_path):
    shutil.copytree(STARTER / "benchmark/cases" / TASK, tmp_path / "benchmark/cases" / TASK)
    (tmp_path / "benchmark/benchmark.toml").write_text("[caps]\nturns = 2\nseconds = 600")
    return tmp_path / "benchmark"


def solve(programs, benchmark, model, *more, name=MODEL, harnesses=HARNESSES):
    environment = {
        "PATH": f"{programs}:{Path(shutil.which('node')).parent}:/usr/bin:/bin",
        **engine_variables(),
        "HOME": str(benchmark.parent),
        "ANTHROPIC_API_KEY": KEY,
        "OPENAI_API_KEY": KEY,
        # So that the scripted model's is the only address in reach.
        "FULLPASS_NPM_REGISTRY": model.url,
    }
    out = benchmark.with_name("out")
    command = [FULLPASS, "solve", benchmark, "--model", name, "--base-url", model.url, *more]
    command += ["--out", out, *(f"--harness={harness}" for harness in harnesses)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_each_harness_solves_a_task_and_appears_in_the_grid(programs, benchmark, tmp_path):
    solution = (STARTER / "runs/complete" / TASK / "style.css").read_text()
    with streaming_model(f"printf %s {shlex.quote(solution)} > style.css; env") as model:
        solved = solve(programs, benchmark, model)
    assert solved.returncode == 0, solved.stderr
    assert all("pricing page is a mess" in json.dumps(request) for request in model.requests)
    kept = [file.read_text() for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert any("_API_KEY=fullpass-" in text for text in kept)
    assert not any(KEY in text for text in kept)

    site = Site.at(tmp_path)
    site.run("benchmark", "add", benchmark, "--slug", "one-task")
    site.environment["FULLPASS_TOKEN"] = site.token()
    with site.serving("--empty"):
        for run in solved.stdout.splitlines():
            site.run(
                "submit", run, f"--site={site.url}", "--benchmark=one-task", "--publish", "--wait"
            )
        rows = site.api().get("benchmarks/one-task/leaderboard/").json()["results"]
        grid = httpx.get(f"{site.url}/b/one-task/grid/", timeout=60).text
    versions = {row["harness"]["slug"]: row["harness"]["version"] for row in rows}
    assert versions == {harness: version for harness, (_, version) in HARNESSES.items()}
    for row in rows:
        assert (row["model"]["name"], row["provenance"], row["full_pass"]) == (MODEL, "graded", 100)
        assert (row["effort"]["source"], row["effort"]["median_turns"]) == ("parsed", 2)
        assert row["effort"]["tokens_per_task"] == 2 * (INPUT + OUTPUT)
        assert row["harness"]["name"] in grid
    assert grid.count("data-cell") == len(HARNESSES)


def test_each_harness_is_stopped_at_the_turn_cap(programs, benchmark):
    with streaming_model("true", endless=True) as model:
        solved = solve(programs, benchmark, model)
    assert solved.returncode == 0, solved.stderr
    runs = solved.stdout.splitlines()
    assert len(runs) == len(HARNESSES)
    for run in runs:
        effort = read_effort(read_run(Path(run), [TASK])).efforts[TASK]
        assert "turns" in over_cap(effort, Caps(turns=2))


def test_a_refused_key_is_no_attempt(programs, benchmark):
    with streaming_model("true", key="another-key") as model:
        solved = solve(programs, benchmark, model)
    assert (solved.returncode, solved.stdout) == (1, "")
    assert solved.stderr.count("refused the key") == len(HARNESSES)


@pytest.fixture
def pictured(benchmark):
    (benchmark / "benchmark.toml").unlink()
    (folder := benchmark / "cases" / TASK / "project/_annotations").mkdir(exist_ok=True)
    Image.new("RGB", (64, 64), "red").save(folder / "marked.png")
    return benchmark


def settings_of(solved):
    return json.loads(Path(solved.stdout.strip(), "run.json").read_text())["settings"]


@pytest.mark.parametrize(
    ("harness", "name"),
    [
        *((harness, MODEL) for harness in HARNESSES),
        # These refuse tools on Chat Completions, and put Codex in its mode with one tool.
        *((harness, "gpt-6-astra") for harness in ("codex", "opencode", "qwen-code")),
        ("opencode", "claude-opus-5"),
        ("claude-code", "opus"),
    ],
)
def test_an_attached_picture_and_the_effort_reach_the_model(programs, pictured, harness, name):
    with streaming_model("true", picture="_annotations/marked.png") as model:
        solved = solve(programs, pictured, model, "--effort=high", name=name, harnesses=[harness])
    assert solved.returncode == 0, solved.stderr
    assert has_image(model.requests[-1])
    assert {effort_of(request) for request in model.requests} == {"high"}
    assert settings_of(solved)["effort"] == "high"


@pytest.mark.parametrize("harness", HARNESSES)
def test_a_model_that_refuses_pictures_is_sent_none(programs, pictured, harness):
    with streaming_model("true", picture="_annotations/marked.png", sees_images=False) as model:
        solved = solve(programs, pictured, model, name="gpt-5.5", harnesses=[harness])
    assert solved.returncode == 0, solved.stderr
    assert "without pictures" in solved.stderr
    assert settings_of(solved).get("effort") == effort_of(model.requests[0])


def test_codex_with_gpt_6_leaves_a_log_that_is_read_whole(programs, benchmark):
    with streaming_model("true") as model:
        solved = solve(programs, benchmark, model, name="gpt-6-astra", harnesses=["codex"])
    assert settings_of(solved)["effort"] == "low"
    run = Path(solved.stdout.strip())
    effort = read_effort(read_run(run, [TASK])).efforts[TASK]
    assert effort.fresh_input == 2 * (INPUT - CACHE_WRITE)
    assert effort.cache_write == 2 * CACHE_WRITE
    assert effort.tool_calls == {"modification": 1, "execution": 1}
    [query] = read_transcript(run / f"logs/{TASK}.jsonl")
    assert "pricing page is a mess" in query.text
    assert query.edited


@pytest.mark.parametrize(
    ("error", "counts"),
    [
        (["Function call is missing a thought_signature."], False),
        (["prompt is too long: 210000 tokens > 200000 maximum", "context_length_exceeded"], True),
        (["Invalid Responses API request", "invalid_prompt"], False),
        (["Your prompt was flagged as violating our usage policy.", "invalid_prompt"], True),
    ],
    ids=["other", "overflow", "malformed", "refusal"],
)
def test_a_400_in_mid_task_is_an_attempt_only_if_it_is_the_models_doing(
    programs, pictured, error, counts
):
    with streaming_model("true", error=error) as model:
        solved = solve(programs, pictured, model)
    assert len(solved.stdout.splitlines()) == len(HARNESSES) * counts, solved.stderr
    assert solved.returncode == (0 if counts else 1)


def test_an_effort_that_the_harness_would_drop_is_refused(programs, benchmark):
    with streaming_model("true") as model:
        solved = solve(programs, benchmark, model, "--effort=minimal", harnesses=["claude-code"])
    assert solved.returncode == 1
    assert "would send" in solved.stderr
    assert model.requests == []


@pytest.mark.parametrize("harness", HARNESSES)
@pytest.mark.parametrize(("limit", "compacts"), [(64_000, True), (120_000, False)])
def test_a_harness_compacts_near_the_context_limit_that_it_was_given(
    programs, benchmark, harness, limit, compacts
):
    (benchmark / "benchmark.toml").write_text("[caps]\nturns = 2\nseconds = 120")
    with streaming_model("seq 3000", endless=True) as model:
        model.input_tokens = 63_000
        solved = solve(programs, benchmark, model, f"--context-tokens={limit}", harnesses=[harness])
    assert len(model.requests) > 1, solved.stderr
    assert any(map(asks_for_a_summary, model.requests)) == compacts


MCP_SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    reply = {"error": {"code": -32601, "message": "Method not found"}}
    if request["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "scales", "version": "1"}}
        reply = {"result": request["params"] | about}
    elif request["method"] == "tools/list":
        open("/tmp/tools-were-listed", "w")
        reply = {"result": {"tools": [{"name": "weigh", "inputSchema": {"type": "object"}}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
WITH_TOOLS = """
steps = [{name = "one"}, {name = "two"}]
[environment]
network_mode = "no-network"
skills_dir = "/skills"
[[environment.mcp_servers]]
name = "scales"
transport = "stdio"
command = "python3"
args = ["/server.py"]
"""


@pytest.mark.parametrize("harness", HARNESSES)
def test_each_harness_works_in_a_tasks_container_with_its_tools(programs, tmp_path, harness):
    files = {
        "task.toml": WITH_TOOLS,
        "steps/one/instruction.md": "First request.",
        "steps/two/instruction.md": "Second request.",
        "environment/server.py": MCP_SERVER,
        "environment/skills/carrying/SKILL.md": "---\nname: carrying\ndescription: Ones\n---\n.",
    }
    task = write_task(tmp_path / "benchmark/sums", files)
    with (task / "environment/Dockerfile").open("a") as recipe:
        recipe.write("COPY . /\n")
    with streaming_model(f"printf %s {shlex.quote(RIGHT)} > sums.py; env > seen") as model:
        solved = solve(programs, task.parent, model, harnesses=[harness])
    assert solved.returncode == 0, solved.stderr
    assert "carrying" in json.dumps(model.requests[0])
    assert "Second request." in json.dumps(model.requests[-1])
    run = tmp_path / "out"
    with tarfile.open(run / "sums.layer.tar.gz") as layer:
        assert "./tmp/tools-were-listed" in layer.getnames()
        assert [each.name for each in layer if "/root/" in each.name and not each.isdir()] == []
        assert KEY.encode() not in layer.extractfile("./app/seen").read()
    graded = subprocess.run([FULLPASS, "grade", task.parent, run, "--json"], capture_output=True)
    assert json.loads(graded.stdout)["summary"]["full_pass"] == 100
    found = read_run(run, ["sums"], shape_of=shapes_of(read_benchmark(task.parent).tasks))
    effort = read_effort(found).efforts["sums"]
    assert effort.turns == 4
    assert effort.output == 4 * OUTPUT


@pytest.mark.parametrize("place", ["sandbox", "container"])
@pytest.mark.parametrize("harness", HARNESSES)
def test_a_follow_up_continues_the_conversation_even_after_a_kill(
    programs, benchmark, tmp_path, harness, place
):
    folder = benchmark if place == "sandbox" else write_task(tmp_path / "sums")
    [task], asked = read_benchmark(folder).tasks, SolveOptions("")
    unmet = TaskGrade.zero(task.id, 1, Outcome.GRADED, "")

    def take(kept, on_turn=str):
        options = {"grade": lambda *_: unmet, "should_stop": bool, "on_turn": on_turn}
        return take_turns(agent, task, Caps(seconds=200), tmp_path / kept, Terms(2), **options)

    def die_after_the_second(turn):
        if turn.number == 2:
            write_tree(read_tree(tmp_path / "first"), tmp_path / "second")
            raise Stopped

    with streaming_model("echo >> count; echo count-is-$(wc -l < count)") as model:
        program, provider = programs / ADAPTERS[harness].program, Provider(model.url, KEY)
        agent = harness_agent(harness, program, MODEL, provider, asked, [folder], print)
        with pytest.raises(Stopped):
            take("first", die_after_the_second)
        turns = take("second")
    last = json.dumps(model.requests[-1])
    assert task.request[:20] in last
    assert last.count("1 of its criteria is not met") == 2
    assert set(re.findall(r"count-is-(\d)", last)) == {"1", "2", "3"}
    assert len(set(re.findall(r"scripted step \d+ in (/[\w/.-]+)", last))) == 1
    assert len({turn.attempt.session for turn in turns}) == 1
    assert [turn.effort.turns for turn in turns] == [2, 2, 2]
    assert [turn.effort.tokens for turn in turns] == [2 * (INPUT + OUTPUT)] * 3
    assert all(turn.effort.seconds <= turn.attempt.seconds for turn in turns)
    assert len({turn.effort.cost_usd for turn in turns}) == 1
