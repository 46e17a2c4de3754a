"""Node environments, with the real npm and sandbox, and a registry on loopback."""

import json

import pytest

from fullpass_formats.benchmarks.task_folder import read_task
from fullpass_formats.problems import InvalidInput
from grading.environments.installers import node
from grading.environments.store import Store
from grading.faults import EnvironmentFailed, EnvironmentUnavailable
from grading.options import GradingOptions
from grading.pipeline import grade_task
from tests.factories import write_files
from tests.grading.build.test_build import publish

ADDON = {
    "binding.gyp": '{"targets": [{"target_name": "answer", "sources": ["answer.c"]}]}',
    "answer.c": """
        #include <node_api.h>
        #include <uv.h>
        NAPI_MODULE_INIT() { napi_create_int32(env, 42, &exports); return exports; }
    """,
}


@pytest.fixture
def task(bench):
    def task(command="true", **environment):
        settings = {
            "environment": {"node": "20", **environment},
            "tests": {"command": command, "fail_to_pass": ["unused"]},
        }
        files = {"task.json": settings, "user_queries.json": [{"text": "Do it."}]}
        bench.write(bench.folder, files)
        return read_task(bench.folder)

    return task


@pytest.fixture
def output(bench, task, listener, tmp_path):
    """What a shell command prints when it runs as a task's tests."""

    def output(command, **environment):
        options = GradingOptions(npm_registry=listener.url, build_cache=str(tmp_path / "c/builds"))
        grade_task(task(command, **environment), bench.app, bench.evidence, options)
        return bench.read("test-output").strip()

    return output


@pytest.mark.long
def test_only_named_install_scripts_run_and_they_have_no_network(listener, output):
    fetch = f"node -e \"fetch('{listener.url}/from-script').catch(() => {{}})\""
    publish(listener, "tea", scripts={"postinstall": f"touch ran; {fetch}"})
    publish(listener, "jam", scripts={"postinstall": "touch ran"})
    packages = {"npm": {"tea": "1.0.0", "jam": "1.0.0"}, "install_scripts": ["tea"]}
    assert output("ls node_modules/*/ran", **packages) == "node_modules/tea/ran"
    assert "/from-script" not in listener.seen


@pytest.mark.long
def test_an_environment_is_built_once_and_no_task_changes_it(listener, output):
    publish(listener, "tea", contents={"index.js": "module.exports = 'green'"})
    change = "echo 1 > node_modules/tea/index.js; rm node_modules/tea; mkdir node_modules/.cache"
    assert "Read-only file system" in output(change, npm={"tea": "1.0.0"})
    show = "node -p \"require('tea')\"; test ! -e node_modules/.cache || echo cache"
    assert output(show, npm={"tea": "1.0.0"}) == "green"
    assert listener.seen.count("/tea") == 1


@pytest.mark.long
def test_a_lock_file_pins_what_the_packages_depend_on(bench, listener, output):
    publish(listener, "tea", dependencies={"milk": "^1"})
    publish(listener, "milk", "1.0.0")
    publish(listener, "milk", "1.1.0")
    locked = {
        "node_modules/tea": {"version": "1.0.0", "dependencies": {"milk": "^1"}},
        "node_modules/milk": {"version": "1.0.0"},
    }
    bench.write(bench.folder, {"package-lock.json": {"lockfileVersion": 3, "packages": locked}})
    manifest = output("cat node_modules/milk/package.json", npm={"tea": "1.0.0"})
    assert json.loads(manifest)["version"] == "1.0.0"


@pytest.mark.long
def test_a_native_package_is_compiled_once_for_all_environments(listener, output):
    scripts = {"install": "node-gyp rebuild && date +%N > compiled"}
    publish(listener, "answer", contents=ADDON, scripts=scripts)
    publish(listener, "jam")
    show = "node -p \"require('answer/build/Release/answer')\"; cat node_modules/answer/compiled"
    first = output(show, npm={"answer": "1.0.0"}, install_scripts=["answer"])
    assert first.splitlines()[0] == "42"
    assert output(show, npm={"answer": "1.0.0", "jam": "1"}, install_scripts=["answer"]) == first


@pytest.mark.long
@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"npm": {"tea": "2.0.0"}}, "did not install"),
        ({"npm": {"tea": "1.0.0"}, "install_scripts": ["tea"]}, "install script of tea failed"),
        ({"npm": {"tea": "1.0.0"}, "install_scripts": ["jam"]}, "not among the installed"),
    ],
)
def test_an_environment_that_does_not_build_is_our_fault(listener, output, environment, message):
    publish(listener, "tea", scripts={"install": "exit 1"})
    with pytest.raises(EnvironmentFailed, match=message):
        output("true", **environment)


def test_a_node_that_the_machine_cannot_get_is_named(task, sandbox, monkeypatch):
    monkeypatch.setattr("grading.environments.installers.tools.find_conda", lambda: None)
    options = GradingOptions(npm_registry="")
    with Store(sandbox, options) as store, pytest.raises(EnvironmentUnavailable, match="Node 999"):
        node.node_runtime(task(node="999"), store, sandbox, options)


def test_a_file_that_is_not_a_lock_is_refused_at_load(bench, task):
    bench.write(bench.folder, {"package-lock.json": ["tea"]})
    with pytest.raises(InvalidInput, match="not npm's lock file"):
        task(npm={"tea": "1.0.0"})


def test_links_are_not_written_through_a_submitted_link(tmp_path):
    for folder in ("shared/node_modules/@scope/tea", "project", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "project/node_modules").symlink_to(tmp_path / "elsewhere")
    node._link(frozenset(), tmp_path / "shared/node_modules", tmp_path / "project")
    assert not any((tmp_path / "elsewhere").iterdir())
    assert (tmp_path / "project/node_modules/@scope/tea").is_symlink()


def test_an_app_keeps_its_programs_and_the_packages_that_the_task_does_not_name(tmp_path):
    shared, own = tmp_path / "shared/node_modules", tmp_path / "project/node_modules"
    write_files(shared, dict.fromkeys([".bin/tool", "named/id", "indirect/id"], "task"))
    write_files(own, dict.fromkeys([".bin/next", "named/id", "indirect/id"], "app"))
    node._link(frozenset({"named"}), shared, own.parent)
    assert sorted(program.name for program in (own / ".bin").iterdir()) == ["next", "tool"]
    assert (own / "named/id").read_text() == "task"
    assert (own / "indirect/id").read_text() == "app"
