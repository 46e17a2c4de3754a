"""An app whose framework needs a newer Node than the grader's is not blamed for that."""

import pytest

from grading.build.builder import Builder
from grading.build.node_version import require_new_enough_node
from grading.environments.installers.npm import Node
from grading.faults import NodeTooOld
from grading.options import GradingOptions
from tests.grading.build.test_build import publish


def warning(package, required):
    return (
        "npm warn EBADENGINE Unsupported engine {\n"
        f"npm warn EBADENGINE   package: '{package}@6.0.0',\n"
        f"npm warn EBADENGINE   required: {{ node: '{required}', npm: '>=9' }},\n"
        "npm warn EBADENGINE   current: { node: 'v20.20.2', npm: '11.1.0' }\n"
        "npm warn EBADENGINE }\n"
    )


@pytest.mark.long
def test_build_that_needs_a_newer_node_is_our_fault(bench, sandbox, listener):
    major, minor, _ = Node(sandbox).versions()[0].removeprefix("v").split(".")
    wanted = f"{major}.{int(minor) + 1}.0"
    publish(listener, "framework", engines={"node": f">={wanted}"})
    bench.submit_build("echo framework cannot run; exit 1", dependencies={"framework": "1"})
    with pytest.raises(NodeTooOld, match=f"needs Node {wanted} or later"):
        Builder(sandbox, GradingOptions(npm_registry=listener.url)).build(bench.app, print)


@pytest.mark.parametrize(
    ("package", "required", "failure"),
    [
        ("astro", ">=22.12.0", "> astro build\nNode.js v20.20.2 is not supported by Astro!"),
        ("@angular/cli", "^22.22.0 || >=24.0.0", "> ng build\nThe Angular CLI requires more."),
        ("@react-router/dev", ">= 22.22", "> react-router build\nTypeError"),
        ("better-sqlite3", "22.x || 24.x", "Segmentation fault"),
    ],
)
def test_failure_that_points_at_the_package_is_ours(package, required, failure):
    with pytest.raises(NodeTooOld, match=r"needs Node 22\.\d+\.0 or later.* has 20\.20\.2"):
        require_new_enough_node(warning(package, required), failure)


def test_an_app_that_imitates_it_gets_no_retry_by_itself():
    with pytest.raises(NodeTooOld) as raised:
        require_new_enough_node(warning("linter", ">=22"), "Segmentation fault")
    assert raised.value.waits_for_maintainer


@pytest.mark.parametrize(
    ("required", "failure"),
    [
        (">=22", "> vite build\nSyntaxError in src/main.js\n\nNode.js v20.20.2"),
        (">=999", "linter failed"),
        ("^16 || ^18", "linter failed"),
        ("<18", "linter failed"),
    ],
    ids=["unrelated failure", "a Node that does not exist", "older Nodes", "an upper bound"],
)
def test_any_other_failure_stays_the_apps(required, failure):
    assert require_new_enough_node(warning("linter", required), failure) is None
