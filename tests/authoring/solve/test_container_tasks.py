"""`fullpass solve` on container tasks, with shell commands as harnesses, under a real engine."""

import io
import json
import shutil

import pytest
from django.core.management import CommandError, call_command

from fullpass_formats.files.layers import STARTED, STEPS, earlier_steps, read_layer
from tests.authoring.gateway.scripted_provider import scripted_provider
from tests.authoring.solve.streaming_model import KEY, streaming_model
from tests.authoring.solve.test_follow_ups import SERVER_IN_STEPS
from tests.authoring.solve.test_solve import SECRET, TURN, manifest, printing
from tests.authoring.solve.test_through_gateway import REPLY, asking
from tests.containers import HIDDEN_TESTS, RIGHT, STARTING, image, write_files, write_task


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "benchmark/sums")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def solve(task, out):
    def solve(command, *more):
        """The text of each file in the layer, and None for each deletion."""
        arguments = ["--harness=command", f"--command={command}", "--model=example", *more]
        call_command("solve", str(task.parent), f"--out={out}", *arguments)
        return {
            entry.path: entry.content and entry.content.read().decode()
            for entry in read_layer(out / "sums.layer.tar.gz")
            if (entry.content or not entry.header) and not entry.path.startswith((STEPS, STARTED))
        }

    return solve


def completion(task, out):
    call_command("grade", str(task.parent), str(out), "--json", stdout=(said := io.StringIO()))
    return json.loads(said.getvalue())["summary"]["full_pass"]


def test_the_layer_holds_only_the_work_and_is_graded(solve, task, out, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", SECRET)
    script = write_files(tmp_path, {"agent.py": f"open('sums.py', 'w').write({RIGHT!r})"})
    work = "cat > ~/request; echo $MY_KEY > /opt/key; rm /etc/issue; ls /tests /solution >&2"
    assert solve(f"{work}; python3 -B {script}/agent.py; echo said", "--env=MY_KEY") == {
        "/app/sums.py": RIGHT,
        "/etc/issue": None,
        "/opt/key": "[redacted]\n",
        "/root/request": "Make add() and double() in /app/sums.py work.",
    }
    assert (out / ".solve/sums.out").read_text() == "said\n"
    assert (out / ".solve/sums.err").read_text().count("No such file") == 2
    assert completion(task, out) == 100


def test_steps_run_in_order_as_the_tasks_user_with_its_variables_and_limits(solve, task, out):
    settings = """
        steps = [{name = "one", agent = {timeout_sec = 5}}, {name = "two"}]
        agent = {user = "nobody"}
        [environment]
        env = {COLOUR = "green"}
        mcp_servers = [{name = "scales", url = "http://scales/sse"}]
    """
    steps = {"steps/one/instruction.md": "sleep 600", "steps/two/instruction.md": "true"}
    write_files(task, {"task.toml": settings, **steps})
    record = 'r=$(cat); echo "$r $(id -un) $COLOUR" >> /tmp/steps'
    layer = solve(f'{record}; echo "$FULLPASS_MCP_SERVERS" > /tmp/servers; $r')
    assert layer["/tmp/steps"] == "sleep 600 nobody green\ntrue nobody green\n"
    assert json.loads(layer["/tmp/servers"])[0]["url"] == "http://scales/sse"
    [first] = earlier_steps(out / "sums.layer.tar.gz", out.parent)
    steps = [entry.content.read() for entry in read_layer(first) if entry.path == "/tmp/steps"]
    assert steps == [b"sleep 600 nobody green\n"]


@pytest.mark.parametrize(
    ("first_step", "reason"),
    [
        ("{ask}", "API failed"),
        ("{ask}; sleep 1; {ask}; sleep 600", "ran out of time after waiting"),
    ],
    ids=["an error that is swallowed", "time that was lost"],
)
def test_a_later_step_does_not_hide_an_outage_in_an_earlier_one(
    solve, task, capsys, first_step, reason
):
    ask = asking(key=KEY)
    files = {
        "task.toml": 'steps = [{name = "one", agent = {timeout_sec = 8}}, {name = "two"}]',
        "steps/one/instruction.md": first_step.format(ask=ask),
        "steps/two/instruction.md": ask,
    }
    write_files(task, files)
    with scripted_provider() as model:
        model.answer = 200, lambda: REPLY if model.received[1:] else {"error": "Overloaded"}
        with pytest.raises(CommandError, match="Unfinished tasks: 1 of 1"):
            solve("sh", f"--base-url={model.url}")
    assert reason in capsys.readouterr().err


def test_no_model_is_paid_for_a_task_with_steps_that_needs_a_process(solve, task, out, capsys):
    write_files(task, SERVER_IN_STEPS)
    write_files(task.parent, {"benchmark.toml": "require_logs = true"})
    with scripted_provider(REPLY) as model:
        for _ in ("first", "resumed"):
            assert solve(asking(key=KEY), f"--base-url={model.url}") == {}
    assert model.received == []
    assert capsys.readouterr().err.count("No agent is started") == 1
    # It is neither refused for a missing task or log, nor scored zero.
    with pytest.raises(CommandError, match="every task needs a process left running"):
        completion(task, out)


def test_a_task_with_steps_is_solved_if_its_tests_are_not_there_to_try(solve, task):
    write_files(task, SERVER_IN_STEPS)
    shutil.rmtree(task / "tests")
    assert "/app/done" in solve("touch done")


def test_a_task_with_no_network_still_reaches_the_model_and_nothing_else(solve, task, capsys):
    write_files(task, {"task.toml": '[environment]\nnetwork_mode = "no-network"'})
    ask = "curl -so /dev/null -w '%{http_code} '"
    with scripted_provider(REPLY) as model, streaming_model("") as other:
        command = f"({asking(key=KEY)}; {ask} --noproxy '' {other.url}) > seen"
        assert solve(command, f"--base-url={model.url}")["/app/seen"] == "200 403 "
    assert "kept from 127.0.0.1" in capsys.readouterr().err


def test_the_turn_cap_stops_a_harness_and_its_run_resumes(solve, task, out):
    write_files(task.parent, {"benchmark.toml": "[caps]\nturns = 1"})
    command = f"date +%N > began; {printing(*TURN * 2)}; sleep 600; touch late"
    first = solve(command)
    assert list(first) == ["/app/began"]
    assert manifest(out)["stopped"] == ["sums"]
    assert solve(command) == first


def test_a_suite_that_names_an_image_gets_a_layer_too(task, solve, out):
    shutil.rmtree(task)
    tests = {
        "command": "python3 -m pytest --junitxml=$FULLPASS_REPORT",
        "fail_to_pass": ["test_add"],
    }
    files = {
        "task.json": json.dumps({"environment": {"image": image()}, "tests": tests}),
        "user_queries.json": '[{"text": "Add."}]',
        "project/sums.py": STARTING,
        "hidden/test_sums.py": HIDDEN_TESTS,
    }
    write_files(task.parent / "cases/sums", files)
    layer = solve("ls > /tmp/listed; sed -i 's/return 0/return a + b/' sums.py")
    assert layer.keys() == {"/tmp/listed", "/project/sums.py"}
    assert layer["/tmp/listed"] == "sums.py\n"
    assert completion(task, out) == 100


def test_a_command_that_fails_and_changes_nothing_is_no_attempt(solve, out):
    with pytest.raises(CommandError, match="Unfinished tasks: 1 of 1"):
        solve("exit 3")
    assert not (out / "sums.layer.tar.gz").exists()


def test_an_image_that_does_not_build_is_no_attempt(solve, task, capsys):
    with (task / "environment/Dockerfile").open("a") as recipe:
        recipe.write("COPY absent .\n")
    with pytest.raises(CommandError, match="Unfinished tasks: 1 of 1"):
        solve("true")
    assert "image could not be built" in capsys.readouterr().err
