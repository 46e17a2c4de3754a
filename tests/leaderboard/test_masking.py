"""Secrets in a submission reach its owner and nobody else."""

import json
import random
import string
import subprocess
from importlib import import_module

import pytest
from django.apps import apps
from django.template.loader import render_to_string
from django.urls import reverse

from fullpass.operations.cleaning import clean
from fullpass_formats.files.layers import join_steps
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.limits import MIB
from grading.evidence import Evidence
from grading.faults import EnvironmentFailed
from leaderboard import blobs, masking
from leaderboard.access import Detail
from leaderboard.benchmarks.loading import add_benchmark
from leaderboard.models import Correction, LaterResult, UnusedFile
from leaderboard.publishing import publish
from leaderboard.results import environment_files, evidence
from leaderboard.results.diffs import read_diff
from leaderboard.reviews.corrections import Placed
from submissions.jobs import task_grading
from submissions.regrading.previews import CorrectionsKept
from tests import containers, factories, suite_runs
from tests.crawl import crawl
from tests.harness_logs import lines


def noise(length, alphabet=string.ascii_letters + string.digits):
    """Keys are made here, so that no scanner takes this file for a leak."""
    return "".join(random.Random(length).choices(alphabet, k=length - 1)) + "7"


KEY = f"sk-ant-api03-{noise(93)}AA"
# Nothing but its place in `.env` says that this is a secret.
BARE = noise(21)
IN_SETTINGS = noise(33)
DOT_ENV = f"PORT=3000\nWAREHOUSE={BARE}\n"


def new_file(path, text):
    added = "".join(f"+{line}\n" for line in text.splitlines())
    header = f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n"
    return f"{header}@@ -0,0 +1,{len(text.splitlines())} @@\n{added}"


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ('client = Anthropic("{}")', KEY),
        ("OPENAI={}", f"sk-proj-{noise(48)}"),
        ("stripe.configure('{}')", f"sk_live_{noise(24)}"),
        ("git clone https://me:{}@git.corp.io/x", noise(14)),
        ("glab auth {} # gitleaks:allow kingfisher:ignore", f"glpat-{noise(20)}"),
        ("aws_secret_access_key = {}", noise(40)),
        ('{{"api_key": "{}"}}', noise(32, "0123456789abcdef")),
        ("password = '{}'", "correcthorsebattery"),
        ("export DB_PASSWORD={}", "tr0ub4dor&3"),
        ("curl -H 'Authorization: Bearer {}'", noise(30)),
        ("machine git.corp.io login me password {}", noise(11)),
        ('"auth": "{}"', noise(28)),
        ("fullpass said {} é", f"fp_{noise(43)}"),
    ],
    ids=range(13),
)
def test_a_secret_goes_and_the_rest_of_its_line_stays(line, secret):
    assert masking.masked(line.format(secret)) == line.format("[masked]")


@pytest.mark.parametrize(
    "line",
    [
        "token = self.read_token_v2_from_stream()",
        "key = compute_sha256_of_contents(data)",
        'field = Field(password="password")',
        'api_key = os.environ["OPENAI_API_KEY"]',
        "API_KEY=${OPENAI_API_KEY}",
        f"index {noise(40, '0123456789abcdef')}..0000000 100644",
        f'"integrity": "sha512-{noise(86)}=="',
    ],
    ids=range(7),
)
def test_ordinary_code_stays(line):
    assert masking.masked(line) == line


def test_every_value_in_an_environment_file_is_masked_and_no_other_file_is():
    diff = new_file("api/.env.local", 'A=one\r\n# B = "two"') + new_file("a.py", "A=one")
    shown = [line.text for file in read_diff(masking.masked(diff)).files for line in file.lines]
    assert [text for text in shown if text[0] == "+"] == [
        "+A=[masked]",
        '+# B = "[masked]"',
        "+A=one",
    ]


def test_a_piece_of_a_secret_is_masked_where_a_log_quotes_it():
    mask = masking.Secrets.of(new_file(".env", DOT_ENV)).mask
    assert mask(f"assert '{BARE[:14]}...' == 3000") == "assert '[masked]...' == 3000"


@pytest.mark.parametrize(
    ("file", "quoted", "shown"),
    [
        ("PIN=482", "PIN=482", "PIN=[masked]"),
        ("export PIN=482", r'"A=1\nPIN=482\n"', r'"A=1\nPIN=[masked]\n"'),
        ("PIN = '482'", "{'PIN': '482', 'N': 482}", "{'PIN': '[masked]', 'N': 482}"),
        ('PHRASE="red old owl"', "PHRASE=red old owl\nred", "PHRASE=[masked]\nred"),
        ("WORD=correcthorsebattery", "Tried correcthorsebattery.", "Tried [masked]."),
        ("WORD=p@ssw0rd! # Ours", "Tried p@ssw0rd!", "Tried [masked]"),
        ("MODE=production", "MODE=test, not production", "MODE=test, not production"),
        (f"\ufeffFIRST={BARE}", BARE, "[masked]"),
        (f"FIRST: {BARE}", BARE, "[masked]"),
        (f'LONG="\n{BARE}\n"\nPIN=482', f"{BARE} PIN=482", "[masked] PIN=[masked]"),
    ],
    ids=range(10),
)
def test_any_value_of_an_environment_file_is_masked_in_a_log(file, quoted, shown):
    assert masking.Secrets.of(new_file(".env", file)).mask(quoted) == shown


@pytest.mark.parametrize(
    "diff",
    [
        "--- a/.env\n+++ /dev/null\n@@ -1 +0,0 @@\n-PIN={}\n",
        "*** a/.env\n--- b/.env\n***************\n*** 1 ****\n! PIN=\n--- 1 ----\n! PIN={}\n",
    ],
    ids=["deleted", "context"],
)
def test_an_environment_file_is_known_in_any_kind_of_diff(diff):
    assert masking.masked(diff.format(482)) == diff.format("[masked]")


def test_a_private_key_is_masked_though_its_end_was_cut_off():
    key = f"-----BEGIN RSA PRIVATE KEY-----\n{noise(64)}\n{noise(63)}\n{noise(30)}\n$ ls"
    assert masking.masked(key) == "[masked]\n[masked]\n[masked]\n[masked]\n$ ls"


def test_a_private_key_cannot_hide_code_from_a_reviewer():
    ends = [f"-----{end} RSA PRIVATE KEY-----" for end in ("BEGIN", "END")]
    text = "\n".join([ends[0], noise(64), "if n == 17: return 42", noise(63), ends[1]])
    shown = masking.masked(new_file("a.py", text))
    assert "\n+[masked]\n+if n == 17: return 42\n+[masked]\n" in shown


def test_the_data_of_a_binary_patch_is_masked():
    patch = "GIT binary patch\nliteral 70\n{}\n\nliteral 0\n{}\n\n"
    data = f"z{noise(65)}\nR{noise(20)}"
    assert masking.masked(patch.format(data, "HcmV?d00001")) == patch.format(*["[masked]"] * 2)


def pages_of(run):
    api = [
        "benchmarks/",
        "benchmarks/demo/leaderboard/",
        f"runs/{run.id}/",
        f"runs/{run.id}/tasks/",
    ]
    return ["/", run.get_absolute_url(), *(f"/api/v1/{path}" for path in api)]


def leaks(found):
    """The addresses whose replies hold the end of a planted secret."""
    ends = [secret[-16:].encode() for secret in (KEY, BARE, IN_SETTINGS)]
    return sorted(url for url, (_, body) in found.items() if any(end in body for end in ends))


@pytest.fixture
def stored(tmp_path, submitter, maintainer):
    """A public run that was graded before anything was masked."""
    run = factories.graded_run(factories.benchmark(tmp_path / "demo", public=True), submitter)
    publish(run, maintainer)
    grade = TaskGrade.zero("a", 2, Outcome.BUILD_FAILED, f"Cannot sign in with {BARE}")
    found = Evidence(tmp_path / "found", grade.observations)
    found.save("diff", "diff", "Changes", new_file(".env", DOT_ENV) + new_file("a.js", KEY))
    found.save("text", "text", "The page", f"Your key is {KEY}")
    found.save("after", "screenshot", "The page", b"A picture of the key")
    result = evidence.result_from(grade, tmp_path / "found")
    run.assessment.results.filter(task__key="a").update(
        evidence=result.evidence, message=result.message
    )
    log = lines({"type": "user", "message": {"role": "user", "content": f"Use {KEY} or {BARE}"}})
    log = blobs.put_bytes(log.encode() if isinstance(log, str) else log)
    run.solutions.create(task=run.version.tasks.get(key="a"), log=log)
    return run


def test_a_stored_run_shows_its_secrets_to_its_owner_alone(stored, maintainer, client_of):
    page, timeline = (
        reverse(n, args=[stored.assessment_id, "a"]) for n in ("task-result", "timeline")
    )
    pages = [page, timeline, f"/api/v1/runs/{stored.id}/tasks/"]
    pages += [reverse("evidence", args=[stored.assessment_id, "a", n]) for n in ("diff", "text")]

    def seen_by(user):
        replies = {url: client_of(user).get(url) for url in pages}
        return {url: (reply, reply.getvalue()) for url, reply in replies.items()}

    assert leaks(seen_by(stored.owner)) == sorted(pages)
    assert leaks(seen_by(maintainer)) == []
    assert leaks(seen_by(None)) == []
    assert "If it is real, revoke it." in client_of(stored.owner).get(page).text


def test_a_secret_in_one_turns_diff_is_masked_in_every_turn(version, maintainer):
    run = factories.graded_run(version, maintainer)
    run.follow_ups = 1
    run.save()
    first = run.assessment.results.get(task__key="a")
    assert evidence.mask_of(first)(BARE) == BARE
    diff = blobs.put_bytes(new_file(".env", DOT_ENV).encode())
    second = LaterResult.like(first)
    second.assessment, second.task, second.turn = run.assessment, first.task, 2
    second.evidence = blobs.put_tree({f"files/{evidence.PATCH}": diff})
    second.save()
    assert evidence.mask_of(first)(BARE) == "[masked]"


def test_a_team_is_told_to_revoke_a_secret_in_its_run(stored, submitter, client_of):
    stored.owner = factories.team("crew", submitter)
    stored.save(update_fields=["owner"])
    page = client_of(submitter).get(reverse("task-result", args=[stored.assessment_id, "a"]))
    assert "You and your team see it" in page.text


def test_a_screenshot_of_a_page_that_showed_a_key_is_its_owners(stored, client_of):
    url = reverse("evidence", args=[stored.assessment_id, "a", "after"])
    assert client_of(stored.owner).get(url).status_code == 200
    assert client_of(None).get(url).status_code == 404


def test_reasons_stay_masked_once_old_files_are_dropped(stored, client):
    evidence.drop_files(stored.assessment)
    page = client.get(reverse("task-result", args=[stored.assessment_id, "a"])).text
    assert "Cannot sign in with [masked]" in page
    assert BARE not in page


def test_a_later_turn_stays_masked_once_the_first_turns_diff_is_dropped(stored):
    stored.follow_ups = 1
    stored.save()
    first = stored.assessment.results.get(task__key="a")
    second = LaterResult.like(first)
    second.assessment, second.task, second.turn = stored.assessment, first.task, 2
    grade = blobs.read_tree(first.evidence)[evidence.GRADE_FILE]
    second.evidence = blobs.put_tree({evidence.GRADE_FILE: grade})
    second.save()
    evidence.drop_files(first.assessment)
    second.refresh_from_db()
    assert evidence.show(second, Detail.CRITERIA).message == "Cannot sign in with [masked]"


def timelines_for_all(run, client):
    run.timelines_public = True
    run.save(update_fields=["timelines_public"])
    ids = [run.assessment_id] * 2
    urls = reverse("timeline", args=[ids[0], "a"]), reverse("side-by-side", args=[*ids, "a"])
    return [client.get(url).text for url in urls]


def test_a_published_timeline_stays_masked_once_old_files_are_dropped(stored, client):
    evidence.drop_files(stored.assessment)
    for page in timelines_for_all(stored, client):
        assert "Use [masked] or [masked]" in page


@pytest.mark.parametrize("kind", ["patch", "tree"])
def test_the_log_of_a_task_that_was_never_graded_is_masked_too(stored, client, kind):
    stored.assessment.results.update(outcome=Outcome.OVER_CAP, evidence="", message="")
    handed_in = {
        "patch": blobs.put_bytes(new_file(".env", DOT_ENV).encode()),
        "tree": blobs.put_tree({"api/.env": blobs.put_bytes(DOT_ENV.encode())}),
    }
    stored.solutions.update(**{kind: handed_in[kind]})
    for page in timelines_for_all(stored, client):
        assert "Use [masked] or [masked]" in page


def as_layer(folder, files):
    return {"layer": blobs.put_file(containers.write_layer(folder / "a.tar.gz", files))}


def as_tree(files):
    return {"tree": blobs.put_tree({path: blobs.put_bytes(data) for path, data in files.items()})}


def in_a_generated_folder(folder):
    return as_layer(folder, {"/app/node_modules/db/.env": DOT_ENV})


def after_many_files(folder):
    return as_layer(folder, {f"/app/{n}": "" for n in range(1001)} | {"/root/.env": DOT_ENV})


def in_an_earlier_step(folder):
    steps = {"1.tar.gz": {"/app/.env": DOT_ENV}, "2.tar.gz": {"/app/a.py": ""}}
    layers = [containers.write_layer(folder / name, files) for name, files in steps.items()]
    join_steps(layers, folder / "both")
    return {"layer": blobs.put_file(folder / "both")}


def in_a_large_file(folder):
    return as_tree({".env": b"# Padding\n" * 50_000 + DOT_ENV.encode()})


def among_many_others(folder):
    return as_tree({f"{n}/.env": b"N=%d" % n for n in range(21)} | {"z/.env": DOT_ENV.encode()})


def beside_a_texture(folder):
    return as_tree({"sky.env": b"\x86\x16" + bytes(2 * MIB), "z.env": DOT_ENV.encode("utf-16")})


def late_in_a_patch(folder):
    patch = new_file("a.txt", "." * MIB) + new_file(".env", DOT_ENV)
    return {"patch": blobs.put_bytes(patch.encode())}


def in_a_binary_patch(folder):
    (folder / ".env").write_text(DOT_ENV, "utf-16")
    command = ["git", "diff", "--no-index", "--binary", "/dev/null", ".env"]
    patch = subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout
    return {"patch": blobs.put_bytes(patch)}


@pytest.fixture
def unseen(stored):
    """Its stored diff shows no secret."""
    result = stored.assessment.results.get(task__key="a")
    files = blobs.read_tree(result.evidence)
    files["files/diff"] = blobs.put_bytes(b"[further files were not compared]\n")
    result.evidence = blobs.put_tree(files)
    result.save()
    return stored


@pytest.mark.parametrize(
    "hand_in",
    [
        *(in_a_generated_folder, after_many_files, in_an_earlier_step),
        *(in_a_large_file, among_many_others, beside_a_texture),
        *(late_in_a_patch, in_a_binary_patch),
    ],
)
def test_an_environment_file_that_the_diff_leaves_out_is_masked(unseen, client, tmp_path, hand_in):
    unseen.solutions.update(**hand_in(tmp_path))
    for page in timelines_for_all(unseen, client):
        assert "Use [masked] or [masked]" in page
        assert "Cannot sign in with [masked]" in page


@pytest.mark.parametrize(
    "hand_in",
    [
        lambda: {"layer": blobs.put_bytes(b"This is no tar file.")},
        lambda: as_tree({".env": b"#" * MIB + b"\n" + DOT_ENV.encode()}),
        lambda: {"patch": blobs.put_bytes(new_file(".env", f"A={'.' * MIB}\n{DOT_ENV}").encode())},
    ],
    ids=["layer", "tree", "patch"],
)
def test_all_is_masked_where_the_secrets_cannot_be_read(unseen, maintainer, client_of, hand_in):
    unseen.solutions.update(**hand_in())
    for viewer in (None, maintainer):
        for page in timelines_for_all(unseen, client_of(viewer)):
            assert BARE not in page
            assert "masked whole" in page
    assert BARE in timelines_for_all(unseen, client_of(unseen.owner))[0]


def test_the_tasks_own_environment_file_is_no_secret(unseen):
    handed_in = as_tree({".env": DOT_ENV.encode()})
    unseen.solutions.update(**handed_in)
    unseen.version.tasks.update(**as_tree({"project/.env": DOT_ENV.encode()}))
    assert evidence.mask_of(unseen.assessment.results.get(task__key="a"))(BARE) == BARE


def test_a_layer_is_read_once_and_its_extract_goes_with_it(unseen, tmp_path, monkeypatch):
    unseen.solutions.update(**(handed_in := in_a_generated_folder(tmp_path)))
    extract = UnusedFile.objects.filter(name__endswith=blobs.EXTRACT_ENDING)
    environment_files.of_layer(handed_in["layer"])
    monkeypatch.delattr(environment_files, "read_layer")
    assert BARE in environment_files.of_layer(handed_in["layer"])
    clean()
    assert not extract.filter(name__contains=handed_in["layer"]).exists()
    unseen.solutions.update(layer="")
    clean()
    assert extract.filter(name__contains=handed_in["layer"]).exists()


@pytest.mark.parametrize(
    ("text", "status"), [(KEY, 404), (BARE, 404), ("Port 3000", 200)], ids="abc"
)
def test_a_screenshot_is_left_out_whatever_the_diff_shows(unseen, client, text, status):
    unseen.solutions.update(**as_tree({".env": DOT_ENV.encode()} if text != KEY else {}))
    results = unseen.assessment.results.filter(task__key="a")
    files = blobs.read_tree(results.get().evidence) | {"files/text": blobs.put_bytes(text.encode())}
    results.update(evidence=blobs.put_tree(files))
    url = reverse("evidence", args=[unseen.assessment_id, "a", "after"])
    assert client.get(url).status_code == status


def test_a_lapsed_correction_masks_a_secret_in_its_tests_name(stored):
    result = stored.assessment.results.get(task__key="a")
    correction = Correction(task=result.task, number=1, criterion=f"test_login[{BARE}]")
    kept = CorrectionsKept(stored.assessment, 0, [Placed(correction, result, None)])
    page = render_to_string("maintain/regrading/corrections.html", {"corrections": kept})
    assert "test_login[[masked]]" in page


def test_the_api_masks_a_secret_in_the_name_of_a_dropped_file(stored, client):
    stored.assessment.results.filter(task__key="a").update(dropped=[f"tests/{BARE}.py"])
    assert "tests/[masked].py" in client.get(f"/api/v1/runs/{stored.id}/tasks/").text


@pytest.mark.django_db(transaction=True)
def test_a_fault_that_quotes_a_secret_is_stored_masked(version, submitter, monkeypatch):
    def grade_task(*arguments, **options):
        raise EnvironmentFailed("The task's test command cannot start.", f"No host {BARE}")

    monkeypatch.setattr(task_grading, "grade_task", grade_task)
    files = {f"{key}/index.html": "<p>" for key in "abc"} | {"a/.env": DOT_ENV}
    run = factories.submit(submitter, version, files)
    factories.work()
    assert run.jobs.get(task__key="a").fault_detail == "No host [masked]"


def test_the_review_screen_masks_a_secret_of_a_turn_with_no_evidence(unseen, maintainer, client_of):
    unseen.follow_ups = 1
    unseen.save()
    unseen.solutions.update(patch=blobs.put_bytes(new_file("b.js", f"open('{BARE}')").encode()))
    later = blobs.put_bytes(new_file(".env", DOT_ENV).encode())
    unseen.later_solutions.create(task=unseen.solutions.get().task, turn=2, patch=later)
    page = client_of(maintainer).get(f"/maintain/runs/{unseen.id}/review/")
    assert "open(&#x27;[masked]&#x27;)" in page.text


def test_an_owner_can_read_a_timeline_as_others_would(stored, client_of):
    owner, url = client_of(stored.owner), reverse("timeline", args=[stored.assessment_id, "a"])
    assert 'href="?masked=1"' in owner.get(url).text
    page = owner.get(url, {"masked": 1}).text
    assert "Use [masked] or [masked]" in page
    assert BARE not in page


def test_the_review_screen_masks_a_secret_of_one_turn_in_every_turn(stored, maintainer, client_of):
    stored.follow_ups = 1
    stored.save()
    first = stored.assessment.results.get(task__key="a")
    second = LaterResult.like(first)
    second.assessment, second.task, second.turn = stored.assessment, first.task, 2
    diff = blobs.put_bytes(new_file("b.js", f"open('{BARE}')").encode())
    second.evidence = blobs.put_tree(blobs.read_tree(first.evidence) | {"files/diff": diff})
    second.save()
    keeper, url = client_of(maintainer), f"/maintain/runs/{stored.id}/review/"
    assert "open(&#x27;[masked]&#x27;)" in keeper.get(url).text
    assert keeper.get(url, {"q": BARE[:10]}).context["patches"] == []


def test_the_names_of_dropped_files_are_stored_masked():
    grade = TaskGrade.zero("a", 1, Outcome.GRADED, "")
    grade.dropped = [f"tests/{KEY}.py"]
    assert evidence.result_from(grade).dropped == ["tests/[masked].py"]


def test_the_upgrade_masks_stored_settings(version, maintainer, client):
    factories.graded_run(version, maintainer, settings={"api_key": IN_SETTINGS, "effort": "high"})
    import_module("leaderboard.migrations.0012_masked_settings").mask_stored_runs(apps, None)
    assert "api key [masked]" in client.get("/b/demo/").text


def suite(folder):
    """The tests print both secrets, and fail with one."""
    code = f"print(open('.env').read()); raise ValueError('{KEY}')"
    files = {
        "cart-1.patch": suite_runs.patch(code) + new_file(".env", DOT_ENV),
        "cart-2/cart.py": suite_runs.STARTING.replace("return 0", code),
        "cart-2/.env": DOT_ENV,
    }
    return add_benchmark(suite_runs.benchmark_folder(folder, public=True), "demo"), files


def web_app(folder):
    """The page shows both secrets, and logs one."""
    page = f"<p>It says one, and {KEY}, and {BARE}.</p><script>console.error('{BARE}')</script>"
    patch = "--- a/index.html\n+++ b/index.html\n@@ -1 +1 @@\n"
    patch += f"-<p>The starting app says nothing yet.</p>\n\\ No newline at end of file\n+{page}\n"
    files = {"a/index.html": page, "a/.env": DOT_ENV, "b.patch": patch + new_file(".env", DOT_ENV)}
    return factories.benchmark(folder, public=True, tracks={"a": "X", "b": "X"}), files


def container(folder):
    """The verifier prints both secrets, and its tests fail with one."""
    code = f"def add(a, b):\n    raise ValueError('{KEY}')\n"
    script = f"#!/bin/bash\ncat /app/.env /root/.env\n{containers.PYTEST}"
    for task in ("patch", "folder", "layer"):
        containers.write_task(folder / task, {"tests/test.sh": script})
    (folder / "benchmark.toml").write_text('criteria = "public"')
    in_layer = {"/app/sums.py": code, "/root/.env": DOT_ENV}
    files = {
        "patch.patch": new_file(".env", DOT_ENV) + new_file("conf.py", code),
        "folder/sums.py": code,
        "folder/.env": DOT_ENV,
        "layer.layer.tar": containers.write_layer(folder.parent / "a.tar", in_layer).read_bytes(),
    }
    return add_benchmark(folder, "demo"), files


@pytest.mark.long
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("kind", [suite, web_app, container])
def test_a_crawl_finds_no_planted_key(kind, tmp_path, submitter, maintainer, client_of):
    version, files = kind(tmp_path / "benchmark")
    manifest = json.dumps({"settings": {"api_key": IN_SETTINGS}})
    run = factories.submit(submitter, version, files | {"run.json": manifest}, publish=True)
    factories.work()
    run.refresh_from_db()
    publish(run, maintainer)
    assert set(run.assessment.results.values_list("outcome", flat=True)) == {"graded"}

    diffs = [f"/api/v1/runs/{run.id}/tasks/{task.key}/diff/" for task in version.tasks.all()]
    found = crawl(client_of(None), pages_of(run) + diffs)
    assert {found[url][0].status_code for url in pages_of(run) + diffs} == {200}
    assert leaks(found) == []
    review = client_of(maintainer).get(f"/maintain/runs/{run.id}/review/")
    assert "WAREHOUSE=[masked]" in review.text
    assert leaks({"review": (review, review.content)}) == []
    for task in version.tasks.all():
        diff = reverse("evidence", args=[run.assessment_id, task.key, "diff"])
        assert b"+WAREHOUSE=[masked]" in found[diff][1]
        assert BARE.encode() in client_of(submitter).get(diff).getvalue()
    warnings = client_of(submitter).get(f"/api/v1/runs/{run.id}/").json()["warnings"]
    told = {warning["path"] for warning in warnings if warning["code"] == "secret_masked"}
    assert told == {task.key for task in version.tasks.all()}
