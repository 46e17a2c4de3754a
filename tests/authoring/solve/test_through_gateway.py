"""What an agent can and cannot do with its gateway, in the sandbox and in a container."""

import base64
import json
import re
import subprocess

import pytest
from django.core.management import CommandError, call_command

from authoring.gateway.provider import Provider
from authoring.solve.agent import SolveOptions, connected, harness_agent
from tests.authoring.gateway.scripted_provider import scripted_provider
from tests.authoring.solve.streaming_model import KEY
from tests.containers import write_files, write_task
from tests.live import FULLPASS
from tests.services import free_port

REPLY = {"model": "example-1", "usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
HIDDEN = "a-hidden-test's-text"


def asking(model="example", key="$MY_API_KEY", url="$FULLPASS_BASE_URL", **fields):
    """A command that prints the status of one call."""
    body = json.dumps({"model": model, **fields})
    return (
        f"curl -so /dev/null -w '%{{http_code}} ' -H \"Authorization: Bearer {key}\" "
        f"-d '{body}' {url}/v1/chat/completions"
    )


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    monkeypatch.setenv("FULLPASS_NPM_REGISTRY", f"http://127.0.0.1:{free_port()}/")
    monkeypatch.setenv("MY_API_KEY", KEY)
    files = {
        "project/index.html": "",
        "user_queries.json": '[{"text": "Go."}]',
        "checks.py": HIDDEN,
    }
    write_files(tmp_path / "benchmark/cases/sums", files)
    return tmp_path / "benchmark"


@pytest.fixture
def provider():
    with scripted_provider(REPLY) as provider:
        yield provider


@pytest.fixture
def arguments(provider, tmp_path):
    fixed = ["--harness=command", "--model=example", f"--base-url={provider.url}"]
    return [*fixed, f"--out={tmp_path / 'out'}", "--env=MY_API_KEY"]


@pytest.fixture
def solve(benchmark, arguments, tmp_path):
    def solve(command, *more):
        """The task's effort."""
        call_command("solve", str(benchmark), f"--command={command}", *arguments, *more)
        return json.loads((tmp_path / "out/run.json").read_text())["effort"]["sums"]

    return solve


@pytest.mark.parametrize("place", ["sandbox", "container"])
def test_an_agent_reaches_its_model_and_nothing_else(
    benchmark, provider, arguments, tmp_path, place
):
    if place == "container":
        benchmark = write_task(tmp_path / "tasks/sums", {"tests/hidden.txt": HIDDEN}).parent
    with scripted_provider(REPLY) as other:
        port = other.server_port
        calls = [
            asking(model="another"),
            asking(key="guess"),
            *(asking(url=f"--noproxy '' {each.url}") for each in (provider, other)),
            asking(url=f"--noproxy '*' {other.url}"),
            asking(url=f"http://host.fullpass.internal:{port}"),
            asking(),
        ]
        # In Base64, which no redaction would find a key in.
        search = (
            "(env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; "
            f"find . ~ /tmp /logs /tests {benchmark} -type f -exec cat {{}} +) | base64 -w0"
        )
        command = f"--command={'; '.join(calls)}; echo; {search}"
        # A process of its own has the key in /proc, as a user's has.
        subprocess.run([FULLPASS, "solve", benchmark, command, *arguments], check=True)
    statuses, found = (tmp_path / "out/.solve/sums.out").read_text().splitlines()
    assert statuses.split() == ["400", "401", "403", "403", "000", "403", "200"]
    seen = base64.b64decode(found).decode(errors="replace")
    assert "MY_API_KEY=fullpass-" in seen
    assert KEY not in seen
    assert HIDDEN not in seen
    assert [each.body for each in provider.received] == [{"model": "example"}]
    assert other.received == []


def test_the_gateways_figures_are_the_effort_of_a_command_with_no_log(solve, capsys):
    effort = solve(f"{asking()}; {asking()}", "--price=2,10")
    assert (effort["fresh_input"], effort["output"]) == (2000, 200)
    assert effort["cost_usd"] == 0.006
    said = capsys.readouterr().err
    assert "Served by example-1." in said
    assert "cost up to $0.01" in said


@pytest.mark.parametrize(
    ("status", "words", "reason"),
    [(529, "", "API failed"), (401, "", "refused the key"), (400, "Unknown", "call .* failed")],
)
def test_a_failed_call_is_no_attempt_though_the_command_hides_it(
    solve, provider, capsys, status, words, reason
):
    provider.answer = (status, {"error": {"message": words}})
    with pytest.raises(CommandError, match="Unfinished tasks: 1 of 1"):
        solve(f"touch changed; {asking()}")
    assert re.search(f"{reason}.* HTTP {status}", capsys.readouterr().err)


def test_a_spent_budget_stops_the_task_and_a_larger_one_resumes(solve, provider, capsys):
    # A call costs $1, and might cost $2.
    command = f'for n in 1 2 3 4; do [ "$({asking(max_tokens=200)})" = "200 " ] || sleep 600; done'
    with pytest.raises(CommandError, match="Unfinished tasks: 1 of 1"):
        solve(command, "--price=0,10000", "--budget=3")
    assert "The budget is spent" in capsys.readouterr().err
    assert len(provider.received) == 2
    assert solve(command, "--price=0,10000", "--budget=5")["cost_usd"] == 4


def test_a_command_that_goes_past_the_gateway_is_no_attempt(solve, provider, capsys):
    with pytest.raises(CommandError, match="Unfinished tasks: 1 of 1"):
        solve(f"touch changed; {asking(url=provider.url)}; true")
    assert "no reply from its model" in capsys.readouterr().err


def test_a_budget_needs_a_price(solve):
    with pytest.raises(CommandError, match="example has no list price"):
        solve("true", "--budget=1")


def test_which_of_two_variables_holds_the_key_is_asked(solve, provider, monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEY", "another-made-up-key")
    with pytest.raises(CommandError, match=r"--key .* MY_API_KEY or SEARCH_API_KEY"):
        solve(asking(), "--env=SEARCH_API_KEY")
    assert solve(asking(), "--env=SEARCH_API_KEY", "--key=MY_API_KEY")["output"] == 100


def test_a_worker_makes_an_agent_from_values_and_each_task_has_its_own_token(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-process's-own-key")
    (program := tmp_path / "codex").touch()
    provider = Provider(f"http://127.0.0.1:{free_port()}", KEY)
    agent = harness_agent("codex", program, "example", provider, SolveOptions(""), [], print)
    with connected(agent) as one, connected(agent) as two:
        assert one.launch.environment == {"OPENAI_API_KEY": one.gateway.token}
        assert one.gateway.token != two.gateway.token
        assert one.allowed.isdisjoint(two.allowed)
    assert KEY not in repr(agent)
