"""Keep a small site as this release writes it: `python tests/released/make.py [ARCHIVE]`.

Every later release must open the archive, so never make that of a published release again.
Its models and figures are examples, and its password and token open nothing else.
"""

import json
import os
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

import django

HERE = Path(__file__).resolve().parent
LARGEST_BYTES = 300_000
# It asks its model once, and mends the cart in its second turn.
HARNESS = """
import json, os, pathlib, urllib.request
body = {"model": "small", "max_tokens": 1000, "messages": [{"role": "user", "content": "Go."}]}
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()
cart = pathlib.Path("cart.py")
cart.write_text(cart.read_text().replace("max(", "sum(").replace("return 0", "return max(prices)"))
"""


def launch_an_agent(scratch, person, version):
    from django.test import override_settings

    from tests import factories
    from tests.authoring.gateway.scripted_provider import scripted_provider
    from tests.authoring.solve.streaming_model import KEY
    from tests.submissions.launches.offers import launch
    from tests.submissions.launches.test_agents import CONFIGURATION, REPLY

    os.environ["ACME_CREDENTIAL"] = KEY
    (harness := scratch / "harness.py").write_text(HARNESS)
    offer = scratch / "launches.toml"
    with scripted_provider(REPLY) as provider, override_settings(LAUNCH_CONFIG=str(offer)):
        offer.write_text(CONFIGURATION.format(url=provider.url, harness=harness))
        launch(person, version, harnesses=["scripted"], follow_ups=1)
        factories.work()


def fill_site(scratch):
    from leaderboard.accounts import tokens
    from leaderboard.benchmarks.loading import add_benchmark
    from leaderboard.names import aliases
    from leaderboard.results.external_figures import Citation, CitedFigures, publish_cited
    from submissions.imports.storing import Import, import_path
    from tests import factories, judged_runs, suite_runs

    keeper, lab = factories.user("keeper", maintainer=True), factories.user("lab")
    demo = factories.benchmark(scratch / "demo", public=True)
    factories.graded_run(demo, keeper, first=("PP", "PP", "FF"), model="Example A")
    factories.graded_run(demo, lab, model="Example B", publish=False)
    corrected = factories.graded_run(demo, keeper, ("PF", "PH", "FF"), model="Example C")
    judged_runs.correct(keeper, corrected.assessment, "a", 2, seen="FAIL")

    table = scratch / "results.csv"
    table.write_text("task,resolved,cost_usd\na,true,0.25\nb,false,1.5\nc,true,0.75\n")
    tags = aliases.Tags("Example D", "Harness H", "1.0")
    import_path(Import(keeper, demo, tags, publish=True), table)
    publish_cited(
        demo,
        aliases.Tags("Example E", "Harness H", "1.0"),
        [CitedFigures("all", full_pass=33.3, strict=50.0)],
        Citation("An example citation", "https://example.org/paper"),
    )

    cart = add_benchmark(suite_runs.benchmark_folder(scratch / "cart", public=True), "cart")
    patches = {"cart-1.patch": suite_runs.RIGHT, "cart-2.patch": suite_runs.WRONG}
    factories.submit(keeper, cart, patches, model="Example H", publish=True)
    turns = {"run.json": '{"follow_ups": 1, "feedback": "failures"}'}
    turns |= {"turns/2/cart-2.patch": suite_runs.RIGHT}
    team = factories.team("crew", lab, keeper)
    factories.submit(team, cart, patches | turns, model="Example I", sent_by=keeper, publish=True)
    factories.work()
    launch_an_agent(scratch, keeper, cart)

    factories.submit(lab, demo, factories.run_files(says="one"), model="Example F")
    factories.work("validation")
    factories.submit(lab, demo, model="Example G")
    return {
        "credentials": {"username": "lab", "password": "a long password"},
        "token": tokens.issue_token(keeper),
        "waiting_run": str(lab.runs.get(status="validating").id),
    }


def addresses():
    from django.urls import reverse

    from leaderboard.models import Provenance, Run, TaskResult
    from submissions.models import Launch

    yield f"/api/v1/launches/{Launch.objects.get().id}/"
    yield from ("/api/v1/benchmarks/demo/", "/api/v1/benchmarks/demo/tasks/")
    yield "/api/v1/benchmarks/cart/leaderboard/"
    for provenance in Provenance.values:
        for track in ("all", "X", "Y"):
            yield f"/api/v1/benchmarks/demo/leaderboard/?provenance={provenance}&track={track}"
    for run in Run.objects.order_by("created_at"):
        yield from (f"/api/v1/runs/{run.id}/", f"/api/v1/runs/{run.id}/tasks/")
    published = TaskResult.objects.filter(assessment__run__visibility="published")
    for result in published.exclude(evidence=""):
        for name in ("build-log", "dom" if result.task.key in "abc" else "test-results"):
            yield reverse("evidence", args=[result.assessment_id, result.task.key, name])


def delete_checkpoints(files):
    """A launch leaves them for the clean-up, and the tests expect every file to be in use."""
    from django.apps import apps

    from fullpass.operations.cleaning import References

    used = {files / name for name in References.of(apps).blob_names()}
    for file in set(files.glob("blobs/*/*")) - used:
        file.unlink()


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def make(target, scratch):
    for name in list(os.environ):
        if name.startswith("FULLPASS_") or name in ("DATABASE_URL", "REDIS_URL"):
            del os.environ[name]
    os.environ["FULLPASS_DATA"] = str(scratch / "data")
    os.environ["DJANGO_SETTINGS_MODULE"] = "fullpass.settings"
    sys.path.insert(0, str(HERE.parents[1]))
    django.setup()

    from django.core.management import call_command
    from django.db import connection

    from fullpass.startup.migrate import prepare_site
    from tests.released.replies import reply

    prepare_site()
    (scratch / "data/static").mkdir()
    expected = fill_site(scratch)
    delete_checkpoints(scratch / "data/files")
    expected["replies"] = {path: reply(path, expected["token"]) for path in addresses()}
    (scratch / "expected.json").write_text(json.dumps(expected, indent=1))
    call_command("backup", scratch / "backup.tar.gz")
    # Closing folds the write-ahead log into the database's one file.
    connection.close()
    with tarfile.open(target, "w:gz") as archive:
        for name in ("data/db.sqlite3", "data/files", "backup.tar.gz", "expected.json"):
            archive.add(scratch / name, name, filter=without_owner)
    assert target.stat().st_size < LARGEST_BYTES
    print(f"Wrote {target} ({target.stat().st_size} bytes).")


if __name__ == "__main__":
    default = HERE / f"{version('fullpass')}.tar.gz"
    with tempfile.TemporaryDirectory() as folder:
        make(Path(sys.argv[1]) if sys.argv[1:] else default, Path(folder))
