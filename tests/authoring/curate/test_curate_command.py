"""From a log to a loaded benchmark, through the real gate."""

import json
import os
import shutil
import subprocess
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from authoring.curate.queries import Unusable
from authoring.curate.screening import masked, secret_in
from authoring.curate.starting_apps import write_commit
from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.files.trees import read_tree
from leaderboard.benchmarks import loading
from tests.factories import write_files
from tests.harness_logs import lines
from tests.scripted_model import say, scripted_model

PAGE = "<h1>A page with more than five words on it</h1>"
KEY, EMAIL = "ghp_" + "a1" * 18, "someone@mail.test"
TURNS = [
    ("make the header blue", "app"),
    (f"put {EMAIL} in the footer", "copy"),
    (f"send the token {KEY} along", "app"),
    ("hide the logo", "leaky"),
    ("widen the sidebar", "broken"),
    ("round the corners", "gone"),
    ("centre the title", None),
]


def run(*arguments):
    output = StringIO()
    call_command(*map(str, arguments), stdout=output, stderr=output)
    return output.getvalue()


def write_log(folder, turns):
    files = {
        "app/index.html": PAGE,
        "app/.env": f"TOKEN={KEY}",
        "app/people.txt": EMAIL,
        "copy/index.html": PAGE,
        "copy/people.txt": EMAIL,
        "leaky/index.html": f"{PAGE}\n{KEY}",
        "broken/notes.txt": "No page.",
        "log.jsonl": lines(
            *({"conversation": n, "text": t, "project": p} for n, (t, p) in enumerate(turns))
        ),
    }
    return write_files(folder, files) / "log.jsonl"


@pytest.fixture(scope="module")
def curated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("curated")
    return folder, run("curate", write_log(folder, TURNS), "--out", folder / "out")


@pytest.fixture
def out(curated, tmp_path):
    return shutil.copytree(curated[0] / "out", tmp_path / "out")


def complete(case):
    (case / "rubric.json").write_text('{"criteria": ["It is as asked."]}')


def test_the_funnel_and_each_reason(curated, out):
    funnel = json.loads((out / "funnel.json").read_text())
    assert [funnel[key] for key in ("selected", "recovered", "written")] == [7, 5, 2]
    assert funnel["decided_by"] == "rules"
    assert "Starting apps to build and open: 2." in curated[1]
    dropped = map(json.loads, (out / "dropped.jsonl").read_text().splitlines())
    assert {line["place"]: line["reason"] for line in dropped} == {
        "line 3": "secret",
        "line 4": "secret",
        "line 5": "app_fails_gate",
        "line 6": "app_not_recovered",
        "line 7": "app_not_recovered",
    }


def test_secrets_and_personal_data_are_not_repeated(curated, out):
    files = {path: file.read_text() for path, file in read_tree(out).items()}
    ours = curated[1] + "".join(text for path, text in files.items() if "/project/" not in path)
    assert KEY not in ours + "".join(files.values())
    assert EMAIL not in ours
    assert "Line 1 of people.txt seems to hold an email address." in ours


def test_what_is_screened():
    assert (
        masked("电话13812345678, or (555) 010-0199") == "电话[a phone number], or [a phone number]"
    )
    assert secret_in("log in, the password is hunter2x") == "a password"
    harmless = "Use logo@2x.png, react@18.2.0 and a@example.com; the password is required"
    assert (masked(harmless), secret_in(harmless)) == (harmless, None)


def test_a_draft_loads_only_once_approved(out, db, client, tmp_path):
    first, second = sorted((out / "cases").iterdir())
    complete(first)
    with pytest.raises(CommandError, match="fullpass benchmark approve"):
        run("grade", out, tmp_path)
    with pytest.raises(CommandError, match=f"{second.name}/rubric.json: There are no criteria"):
        run("benchmark", "approve", out)
    assert (first / "draft.json").exists()
    with pytest.raises(CommandError, match="no such task"):
        run("benchmark", "approve", out, "../cases")
    assert "approved: 1" in run("benchmark", "approve", out, first.name)
    complete(second)
    run("benchmark", "approve", out)
    (first / "rubric.json").write_text('{"criteria": ["Edited", "later"]}')

    version = loading.add_benchmark(out, "ours")
    assert (version.tasks.count(), version.criteria_public) == (2, False)
    page = client.get("/b/ours/about/").text
    assert '"x": [7, 7, 7, 7, 5, 2]' in page
    assert '<td class="number">2</td><td class="number">28.6%</td>' in page


def test_a_curated_benchmark_has_caps_and_says_how_it_was_picked(out):
    for case in (out / "cases").iterdir():
        complete(case)
    run("benchmark", "approve", out)
    benchmark = read_benchmark(out)
    assert (benchmark.caps.seconds, benchmark.caps.turns) == (3600, 120)
    assert "difficulty, verifiability and past failure" in benchmark.caveats[0]


def test_a_second_run_leaves_edits_alone(out, tmp_path):
    for case in (out / "cases").iterdir():
        complete(case)
    (out / "benchmark.toml").write_text('name = "Ours"')
    before = {path: file.read_bytes() for path, file in read_tree(out / "cases").items()}
    run("curate", write_log(tmp_path, TURNS[:2]), "--out", out)
    assert {path: file.read_bytes() for path, file in read_tree(out / "cases").items()} == before
    assert "Ours" in (out / "benchmark.toml").read_text()


def test_a_model_refines_and_drafts(tmp_path, monkeypatch):
    def script(request):
        if "grading criteria" in request.system:
            return say({"criteria": ["The header is blue."]})
        if "logo" in request.text:
            return say("No idea.")
        verdict = "unbounded" if "footer" in request.text else "none"
        return say({"filter": verdict, "difficulty": 4, "verifiability": 3})

    command = ("curate", write_log(tmp_path, TURNS[:4]), "--out", out := tmp_path / "out")
    with pytest.raises(CommandError, match="FULLPASS_JUDGE_MODEL"):
        run(*command, "--refine")
    with scripted_model(script) as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        assert "unusable answer: 2" in run(*command, "--refine", "--draft-criteria")
    assert not any(KEY in sent.text or EMAIL in sent.text for sent in server.requests)
    [draft] = out.glob("cases/*/draft.json")
    assert json.loads(draft.read_text())["rank"]["difficulty"] == 4
    run("benchmark", "approve", out)
    benchmark = read_benchmark(out)
    assert (benchmark.funnel.filtered, benchmark.funnel.decided_by) == (3, "model")
    assert benchmark.tasks[0].labels == {"criteria": "model-written"}


def test_a_commit_is_read_without_the_repository_s_settings(tmp_path):
    files = {"web/index.html": "then", ".gitattributes": "* filter=mark export-ignore"}
    repository = write_files(tmp_path / "repository", files)

    def git(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        only = {"PATH": os.environ["PATH"]}
        return subprocess.check_output(command, cwd=repository, env=only, text=True).strip()

    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    commit = git("rev-parse", "HEAD")
    git("config", "filter.mark.smudge", f"touch {tmp_path}/ran")
    (repository / "web/index.html").write_text("now")

    write_commit(repository, commit, tmp_path / "whole")
    assert set(read_tree(tmp_path / "whole")) == set(files)
    write_commit(repository / "web", commit, tmp_path / "app")
    assert (tmp_path / "app/index.html").read_text() == "then"
    assert not (tmp_path / "ran").exists()
    for wrong in ("0" * 40, "--help"):
        with pytest.raises(Unusable, match="commit"):
            write_commit(repository, wrong, tmp_path / "none")
