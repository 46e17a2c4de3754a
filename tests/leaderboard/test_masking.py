"""Secrets in a submission reach its owner and nobody else."""

import json
import random
import string
from importlib import import_module

import pytest
from django.apps import apps
from django.urls import reverse

from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdicts import Outcome
from grading.evidence import Evidence
from leaderboard import blobs, masking
from leaderboard.access import Detail
from leaderboard.benchmarks.loading import add_benchmark
from leaderboard.models import LaterResult
from leaderboard.publishing import publish
from leaderboard.results import evidence
from leaderboard.results.diffs import read_diff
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
    mask = masking.mask_for(new_file(".env", DOT_ENV))
    assert mask(f"assert '{BARE[:14]}...' == 3000") == "assert '[masked]...' == 3000"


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


def test_the_log_of_a_layer_that_was_never_graded_is_its_owners(stored, maintainer, client_of):
    stored.solutions.update(layer=blobs.put_bytes(b"Only a container opens this."))
    evidence.drop_files(stored.assessment)
    assert "Use [masked] or [masked]" in timelines_for_all(stored, client_of(None))[0]
    stored.assessment.results.update(outcome=Outcome.OVER_CAP, evidence="", message="")
    for viewer in (None, maintainer):
        timeline, side_by_side = timelines_for_all(stored, client_of(viewer))
        assert BARE not in timeline + side_by_side
        assert "never graded" in side_by_side
    assert BARE in timelines_for_all(stored, client_of(stored.owner))[0]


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
