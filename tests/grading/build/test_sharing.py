"""What tasks share: installed dependencies, starting apps and the cores."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from fullpass_formats.grades.verdicts import Verdict
from grading.build.builder import Builder
from grading.build.workspace import MAX_AGE_SECONDS
from grading.faults import RegistryOutage
from grading.options import GradingOptions
from grading.pipeline import grade_task
from grading.process.launcher import Cores
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.scratch import scratch_folder
from grading.settings.judge import JudgeOptions
from tests.grading.build.test_build import publish
from tests.judge_scripts import passing_judge
from tests.scripted_model import scripted_model

SHOW = "mkdir dist && cp node_modules/tea/package.json dist/index.html"


@pytest.fixture
def cache(tmp_path):
    """In a folder that the sandbox's user cannot enter, as a data folder is."""
    (tmp_path / "private").mkdir(mode=0o700)
    return tmp_path / "private/builds"


@pytest.fixture
def build(bench, listener, cache, tmp_path_factory):
    """Builds as a new task would, and returns the page."""
    publish(listener, "tea")

    def build(script=SHOW, wanted=None, files=None, mib=100, **manifest):
        app = tmp_path_factory.mktemp("app")
        manifest |= {"scripts": {"build": script}, "dependencies": wanted or {"tea": "^1"}}
        bench.write(app, {"package.json": manifest, **(files or {})})
        options = GradingOptions(
            npm_registry=listener.url, build_cache=str(cache), build_cache_mib=mib
        )
        with scratch_folder() as scratch:
            return (Builder(Sandbox(scratch), options).build(app, print) / "index.html").read_text()

    return build


def installs(registry):
    return registry.seen.count("/tea")


def test_a_build_may_change_its_dependencies_and_the_next_gets_them_unchanged(
    build, listener, cache
):
    changes = (
        "mkdir -p node_modules/.vite-temp node_modules/.cache && "
        f"echo changed > node_modules/tea/package.json && test ! -e {cache} && {SHOW}"
    )
    # The one that installs, and one that is given a copy.
    assert [build(changes), build(changes)] == ["changed\n"] * 2
    assert '"1.0.0"' in build(f"test ! -e node_modules/.cache && {SHOW}")
    assert installs(listener) == 1


def test_tasks_wait_for_one_install_whatever_their_apps_are_called(build, listener):
    publish(listener, "jam")
    lists = {"one": {"tea": "1", "jam": "1"}, "other": {"jam": "1", "tea": "1"}}

    def build_named(name):
        lock = {"name": name, "lockfileVersion": 3, "packages": {"": {"name": name}}}
        return build(wanted=lists[name], files={"package-lock.json": lock}, name=name)

    with ThreadPoolExecutor() as pool:
        assert all('"tea"' in page for page in pool.map(build_named, lists))
    assert installs(listener) == 1


def test_a_range_is_resolved_anew_after_a_day_and_a_lock_file_is_its_own(build, listener, cache):
    build()
    publish(listener, "tea", "1.1.0")
    for kept in cache.glob("*/*.tar"):
        os.utime(kept, (time.time() - MAX_AGE_SECONDS - 1,) * 2)
    assert '"1.1.0"' in build()
    lock = {"lockfileVersion": 3, "packages": {"node_modules/tea": {"version": "1.0.0"}}}
    assert '"1.0.0"' in build(files={"package-lock.json": lock})


def test_neither_a_failed_install_nor_one_with_the_cache_off_is_kept(build, listener, cache):
    build(mib=0)
    assert not cache.exists()
    listener.status, listener.replies = 503, {}
    with pytest.raises(RegistryOutage):
        build()
    assert not list(cache.glob("*/*.tar"))


def test_a_starting_app_is_built_and_pictured_once_for_each_content(bench, cache):
    page = "<p>Old</p><script>console.error('BUILT', Math.random())</script>"
    script = 'mkdir dist && sed "s/BUILT/$(date +%N)/" page > dist/index.html'
    project = bench.folder / "project"
    bench.write(project, {"package.json": {"scripts": {"build": script}}, "page": page})
    bench.submit({"index.html": "<p>New</p>"})

    def first_load():
        grade = bench.grade(build_cache=str(cache))
        assert grade.verdicts == [Verdict.PASS]
        return bench.read("starting-console"), (bench.evidence / "before.png").read_bytes()

    first = first_load()
    assert first_load() == first
    bench.write(project, {"page": page.replace("Old", "Older")})
    console, image = first_load()
    assert console != first[0]
    assert image != first[1]


def test_on_one_core_tasks_compute_in_turn_and_wait_for_models_together(bench, monkeypatch):
    monkeypatch.setattr("grading.pipeline.CORES", Cores(1))
    bench.submit({"index.html": "<p>A page with five words.</p>"})
    task = replace(bench.task(), checked=frozenset())
    both_asking, stages = threading.Barrier(2, timeout=240), []

    def judge(request):
        both_asking.wait()
        return passing_judge(request)

    with scripted_model(judge) as server, ThreadPoolExecutor() as pool:
        judging = JudgeOptions(server.endpoint(), server.endpoint(), mode="evidence")
        options = GradingOptions(page_seconds=120, judging=judging)
        evidence = [bench.evidence / name for name in "ab"]
        grades = list(
            pool.map(lambda to: grade_task(task, bench.app, to, options, stages.append), evidence)
        )
    assert [grade.verdicts for grade in grades] == [[Verdict.PASS]] * 2
    assert stages[:4] == ["browsing", "judging"] * 2
