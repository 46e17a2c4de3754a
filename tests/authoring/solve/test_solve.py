"""`fullpass solve` with shell commands as harnesses, in the real sandbox."""

import json
import os
import pty
import shlex
import shutil
import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command

from authoring.open_tasks import read_open_tasks
from authoring.solve.harnesses import ADAPTERS
from authoring.solve.transcript import Secrets
from fullpass_client.packing import delta_of, write_archive
from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.logs.run_effort import read_effort
from fullpass_formats.runs.effort import over_cap
from fullpass_formats.runs.run_folder import read_run
from grading.faults import SandboxUnavailable
from tests.authoring.solve.streaming_model import streaming_model
from tests.live import FULLPASS
from tests.services import free_port, wait_for

SECRET = "made-up-secret-value"


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    monkeypatch.setenv("FULLPASS_NPM_REGISTRY", f"http://127.0.0.1:{free_port()}/")
    for task in ("one", "two"):
        case = tmp_path / "benchmark/cases" / task
        (case / "project").mkdir(parents=True)
        (case / "flip").mkdir()
        (case / "project/index.html").write_text(f"<h1>app-{task}</h1>")
        (case / "user_queries.json").write_text(json.dumps([{"text": f"Change {task}. 中文"}]))
        (case / "rubric.json").write_text('{"criteria": ["hidden-criterion"]}')
        (case / "checks.py").write_text("# hidden-check")
        (case / "flip/data.json").write_text('"hidden-flip"')
    return tmp_path / "benchmark"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def solve(benchmark, out):
    def solve(command, *more, model="example"):
        arguments = ["--harness=command", f"--command={command}", f"--model={model}", *more]
        call_command("solve", str(benchmark), f"--out={out}", *arguments)

    return solve


def manifest(folder):
    return json.loads((folder / "run.json").read_text())


def efforts(folder):
    return read_effort(read_run(folder, ["one", "two"])).efforts


def printing(*lines):
    return "printf '%s\\n' " + shlex.join(json.dumps({"sessionID": "s", **line}) for line in lines)


TURN = ({"type": "step_start"}, {"type": "text", "part": {"text": "Working"}})


def test_a_command_makes_a_tagged_run_from_a_download_without_criteria(solve, benchmark, out):
    for file in [*benchmark.rglob("rubric.json"), *benchmark.rglob("checks.py")]:
        file.unlink()
    solve("cat > request.txt; sed -i s/app/edited/ index.html; echo chatter")
    run = read_run(out, [task.id for task in read_open_tasks(benchmark).tasks])
    assert (run.manifest.model, run.manifest.harness) == ("example", "command")
    assert run.manifest.harness_version == "unversioned"
    assert run.warnings == read_effort(run).warnings == []
    assert efforts(out)["one"].seconds > 0
    assert (out / "two/request.txt").read_text() == "Change two. 中文"
    assert (out / "one/index.html").read_text() == "<h1>edited-one</h1>"
    assert (benchmark / "cases/one/project/index.html").read_text() == "<h1>app-one</h1>"
    assert (out / ".solve/one.out").read_text() == "chatter\n"
    assert (out / "logs/one.txt").read_text().startswith("chatter\n")


@pytest.mark.parametrize("start", ["python3 ", "", f"{sys.executable} "])
def test_a_script_that_the_command_names_is_visible(solve, tmp_path, out, start):
    script = tmp_path / "my agent.py"
    script.write_text("#!/usr/bin/env python3\nopen('done.txt', 'w').write(input())")
    script.chmod(0o700)
    solve(start + shlex.quote(str(script)))
    assert (out / "one/done.txt").read_text() == "Change one. 中文"


def test_a_harness_sees_only_its_task_and_what_it_was_given(
    solve, benchmark, out, tmp_path, monkeypatch
):
    monkeypatch.setenv("NOT_PASSED", "hidden-variable")
    monkeypatch.setenv("PASSED", "given-variable")
    (given := tmp_path / "given").mkdir()
    (given / "note").write_text("given-file")
    case = benchmark / "cases/one"
    (case / "project/link.json").symlink_to(case / "rubric.json")
    files = f"{case}/rubric.json {case}/checks.py {case}/flip/data.json {case}/project/index.html"
    command = (
        f"(env; cat {files} link.json {out}/one/index.html; grep -rh app- /tmp; cat {given}/n*;"
        f' touch {given}/new; echo "home:$(ls -A ~):") > /dev/shm/seen 2>&1; cp /dev/shm/seen .'
    )
    solve(command, "--jobs=1", "--env=PASSED", f"--read={given}")
    seen = (out / "two/seen").read_text()
    for expected in ("app-two", "given-variable", "given-file", "home::"):
        assert expected in seen
    assert "app-one" not in seen
    assert "hidden-" not in seen + (out / "one/seen").read_text()
    assert not (given / "new").exists()


@pytest.mark.parametrize("place", [".", "benchmark/cases/one/rubric.json", "out", "link"])
def test_reading_the_benchmark_or_the_output_is_refused(solve, tmp_path, benchmark, place):
    (tmp_path / "link").symlink_to(benchmark)
    with pytest.raises(CommandError, match="nothing inside or above"):
        solve("true", f"--read={tmp_path / place}")


def test_only_listed_addresses_are_in_reach(solve, out, capsys):
    with streaming_model("") as model, streaming_model("") as other:
        script = """
            const http = require("http"), proxy = new URL(process.env.HTTP_PROXY);
            const ask = (how) => new Promise((say) => http
              .get(how, (reply) => say(reply.resume().statusCode)).on("error", () => say(0)));
            const urls = process.argv.slice(1);
            const proxied = urls.map((path) => ({ host: proxy.hostname, port: proxy.port, path }));
            Promise.all([...urls, ...proxied].map(ask)).then((all) => console.log(all.join()));
        """
        solve(f"node -e '{script}' {model.url}/ {other.url}/ > seen", f"--allow-host={model.url}")
    assert (out / "one/seen").read_text() == "404,0,404,403\n"
    assert f"kept from 127.0.0.1:{other.server_port}" in capsys.readouterr().err


def test_what_comes_out_is_cleaned(solve, out, monkeypatch):
    monkeypatch.setenv("MY_KEY", SECRET)
    command = (
        "mkdir node_modules; touch node_modules/a; ln -s /etc/hosts link; mkfifo pipe; "
        'truncate -s 300M huge; echo "$MY_KEY" | tee key.txt; echo "$MY_KEY" >&2; '
    )
    solve(command + printing(*TURN), "--env=MY_KEY")
    assert sorted(os.listdir(out / "one")) == ["index.html", "key.txt"]  # noqa: PTH208
    assert (out / "logs/one.jsonl").read_text().startswith("[redacted]\n")
    assert not any(SECRET in file.read_text() for file in out.rglob("*") if file.is_file())


@pytest.mark.parametrize("value", ["placeholder", "not-needed", "YOUR_API_KEY", "10000000"])
def test_a_key_that_is_an_ordinary_word_stays_in_the_app(solve, out, monkeypatch, value):
    monkeypatch.setenv("MY_KEY", value)
    solve(f"echo '<input {value}>' | tee form.html; env | grep MY_KEY", "--env=MY_KEY")
    assert (out / "one/form.html").read_text() == f"<input {value}>\n"
    assert (out / ".solve/one.out").read_text() == f"<input {value}>\nMY_KEY=[redacted]\n"


@pytest.mark.parametrize(
    "value",
    [
        *("your-api-key-here", "YOUR_OPENAI_API_KEY", "sk-no-key-required", "placeholder-value"),
        *("http://localhost:3000", "https://app.example.org/api/auth"),
    ],
)
def test_a_long_stand_in_or_a_plain_address_stays_in_the_app(value):
    assert Secrets({"NEXTAUTH_URL": value}).out_of_file(value.encode()) == value.encode()


@pytest.mark.parametrize(
    "key",
    [
        *("x7Kq2mPz", "aBxQZpLmKr", "qwhzkxnvbrtypsdf", 'a"b\\c-1d2'),
        *("correct-horse-battery-staple", "example-x7Kq2mPz", "fakezkxnvbrtypsdf"),
        *("https://ada:pass@example.org", "https://example.org/x7Kq2m", "https://example.org/?k=a"),
        "https://eo1x7kq2mpz4b9c.hooks.example.org",
    ],
)
def test_a_key_that_is_no_ordinary_text_is_taken_out(key):
    content = f"{key} {json.dumps(key)}".encode()
    assert Secrets({"MY_KEY": key}).out_of_file(content) == b'[redacted] "[redacted]"'


def test_only_the_named_tasks_are_solved_and_the_rest_can_follow(solve, out):
    solve("true", "--task=two")
    assert list(manifest(out)["effort"]) == ["two"]
    with pytest.raises(CommandError, match="three"):
        solve("true", "--task=one", "--task=three")
    solve("true")
    assert list(manifest(out)["effort"]) == ["one", "two"]


def test_a_task_stopped_at_the_time_cap_is_over_it_though_its_log_is_short(solve, benchmark, out):
    (benchmark / "benchmark.toml").write_text("[caps]\nseconds = 2")
    lines = [{**line, "timestamp": 1790000000000 + 100 * at} for at, line in enumerate(TURN)]
    solve(f"{printing(*lines)}; sleep 100; touch late")
    assert "seconds" in over_cap(efforts(out)["one"], Caps(seconds=2))
    assert not (out / "one/late").exists()


def test_the_turn_cap_is_enforced_while_the_harness_runs(solve, benchmark, out):
    (benchmark / "benchmark.toml").write_text("[caps]\nturns = 2")
    solve(f"{printing(*TURN * 2)}; grep -q two index.html || {{ {printing(*TURN)}; sleep 100; }}")
    spent = efforts(out)
    assert "3 turns" in over_cap(spent["one"], Caps(turns=2))
    assert spent["one"].seconds < 100
    assert over_cap(spent["two"], Caps(turns=2)) is None


@pytest.mark.parametrize(
    ("before", "name", "message", "counts"),
    [
        ((), "", "Invalid API key", False),
        (TURN, "", "Too long", True),
        (TURN, "APIError", "A signature is missing", False),
        (TURN, "ContextOverflowError", "Too long", True),
        ((), "ContextOverflowError", "Too long", False),
        ((), "ContentFilterError", "Blocked", True),
    ],
)
def test_trouble_with_the_api_is_no_attempt(solve, out, capsys, before, name, message, counts):
    error = {"type": "error", "error": {"name": name, "data": {"message": message}}}
    command = f"touch changed; {printing(*before, error)}; exit 1"
    if counts:
        solve(command)
    else:
        with pytest.raises(CommandError, match="Unfinished tasks: 2 of 2"):
            solve(command)
        assert message in capsys.readouterr().err
    assert (out / "one").exists() == bool(manifest(out)["effort"]) == counts


@pytest.mark.parametrize("way_out", ["--allow-host=127.0.0.1:{port}", "--no-sandbox"])
def test_a_command_that_fails_with_an_api_past_the_gateway_is_no_attempt(solve, capsys, way_out):
    with pytest.raises(CommandError, match="Unfinished tasks: 2 of 2"):
        solve("touch changed; exit 1", way_out.format(port=free_port()))
    assert "may be its API's fault" in capsys.readouterr().err


def test_what_a_command_prints_does_not_void_its_attempt(solve, out):
    solve("touch changed; echo 'Error: 429 rate limit, connection refused' >&2; exit 1")
    assert list(manifest(out)["effort"]) == ["one", "two"]


def test_an_api_that_does_not_listen_is_reported_at_once(solve):
    with pytest.raises(CommandError, match="cannot be reached"):
        solve("true", f"--base-url=http://127.0.0.1:{free_port()}")


def test_resuming_keeps_finished_tasks_and_refuses_other_tags(solve, out, monkeypatch):
    command = 'grep -q "$READY" index.html && echo "$READY" > pass'
    monkeypatch.setenv("READY", "one")
    with pytest.raises(CommandError, match="Unfinished tasks: 1 of 2"):
        solve(command, "--env=READY")
    monkeypatch.setenv("READY", "app")
    solve(command, "--env=READY")
    assert [(out / task / "pass").read_text() for task in ("one", "two")] == ["one\n", "app\n"]
    finished = manifest(out)
    with pytest.raises(CommandError, match='its model is "example", not "other"'):
        solve(command, model="other")
    with pytest.raises(CommandError, match="command digest"):
        solve("true")
    assert manifest(out) == finished
    shutil.rmtree(out / ".solve")
    with pytest.raises(CommandError, match="something other than a run"):
        solve(command)


def test_a_command_s_mode_is_stated_only_when_given(solve, out):
    solve("true", "--mode=single_pass")
    assert manifest(out)["settings"] == {"mode": "single_pass"}
    with pytest.raises(CommandError, match='its mode is "single_pass", not "unstated"'):
        solve("true")
    for task in ("one", "two"):
        shutil.rmtree(out / task)
    solve("true")
    assert "settings" not in manifest(out)


def test_a_resumed_run_keeps_its_mode_and_added_settings(solve, out):
    solve("true", "--mode=agentic")
    settings = {"mode": "agentic", "effort": "high"}
    (out / "run.json").write_text(json.dumps({**manifest(out), "settings": settings}))
    solve("true", "--mode=agentic")
    assert manifest(out)["settings"] == settings


@pytest.mark.parametrize("kind", ADAPTERS)
def test_an_adapter_s_mode_is_agentic(benchmark, out, tmp_path, monkeypatch, kind):
    (program := tmp_path / "bin" / ADAPTERS[kind].program).parent.mkdir()
    program.write_text("#!/bin/sh\necho 1.0.0")
    program.chmod(0o700)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    command = ["solve", benchmark, f"--harness={kind}", "--model=example", f"--out={out}"]
    with pytest.raises(CommandError, match="need --harness command"):
        call_command(*command, "--mode=single_pass")
    with streaming_model("") as model, pytest.raises(CommandError, match="Unfinished"):
        call_command(*command, f"--base-url={model.url}")
    assert manifest(out)["settings"] == {"mode": "agentic"}


@pytest.mark.parametrize("other", ["azure/m", "m", "openrouter/openai/M"])
def test_names_that_a_site_takes_for_one_model_are_refused(solve, out, other):
    with pytest.raises(CommandError, match=f'"openai/m" and "{other}" .* fullpass submit --model'):
        solve("true", f"--model={other}", model="openai/m")
    assert not out.exists()


def test_words_run_together_name_one_model(solve):
    with pytest.raises(CommandError, match="as one model"):
        solve("true", "--model=BigModel", model="big-model")


def test_a_draft_is_refused_before_anything_runs(solve, benchmark, out):
    (benchmark / "cases/two/draft.json").write_text("{}")
    with pytest.raises(CommandError, match="cases/two: This task is a draft"):
        solve("true")
    assert not out.exists()


def test_identical_repeats_pack_into_different_uploads(solve, out, tmp_path):
    solve("true", "--repeats=2", "--model=org/second", "--name=My agent")
    assert sorted(run.name for run in out.iterdir()) == [
        f"{model}--my-agent--{repeat}" for model in ("example", "org-second") for repeat in (1, 2)
    ]
    packed = set()
    for folder in out.glob("example--*"):
        (folder / "run.json").write_text(json.dumps({**manifest(folder), "effort": {}}))
        delta = delta_of(read_run(folder, ["one", "two"]), {"one": {}, "two": {}})
        write_archive(delta, tmp_path / "run.zip")
        packed.add((tmp_path / "run.zip").read_bytes())
    assert len(packed) == 2


def test_without_bubblewrap_nothing_runs_unless_asked(solve, out, monkeypatch):
    def missing():
        raise SandboxUnavailable("The sandbox needs bwrap.")

    monkeypatch.setattr("grading.doctor._try_sandbox", missing)
    with pytest.raises(CommandError, match="needs bwrap"):
        solve("touch ran")
    assert not out.exists()
    solve("touch ran", "--no-sandbox")
    assert (out / "one/ran").exists()


def test_a_terminal_gets_a_bar_and_sigterm_keeps_what_is_finished(benchmark, out):
    command = [FULLPASS, "solve", benchmark, "--harness=command", "--model=example", "--out", out]
    command.append("--command=grep -q one index.html || sleep 100")
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as child:
        shown = bytearray()

        def has_bar():
            shown.extend(os.read(ours, 65536))
            return b"] one: " in shown and "━".encode() in shown

        os.close(theirs)
        try:
            wait_for(has_bar)
        finally:
            child.terminate()
        assert child.wait(60) == 130
    os.close(ours)
    assert list(manifest(out)["effort"]) == ["one"]
    assert not (out / "two").exists()


def test_a_command_is_told_the_effort_and_the_run_states_it(solve, out):
    command = 'echo "$FULLPASS_EFFORT" > told'
    solve(command, "--effort=High")
    assert (out / "one/told").read_text() == "high\n"
    assert manifest(out)["settings"] == {"effort": "high"}
    with pytest.raises(CommandError, match='its effort is "high", not "low"'):
        solve(command, "--effort=low")
