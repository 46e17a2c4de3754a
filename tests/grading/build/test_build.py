"""Installing and building, against a registry on loopback."""

import io
import json
import signal
import socket
import tarfile

import pytest

from grading.build.builder import Builder, record_base_path
from grading.build.manifest import install_files
from grading.faults import BuildFailed, CdnOutage, NodeUnavailable, PlatformFault, RegistryOutage
from grading.options import GradingOptions
from grading.sandbox.proxy import allow_only
from grading.settings.cdn import CdnOptions
from grading.sites.static import answer, base_path
from tests.grading.trouble import killing

PAGE = "mkdir -p dist && echo built > dist/index.html"


@pytest.fixture
def registry(listener):
    listener.status = 404
    publish(listener, "semver")
    return listener


def publish(registry, name, version="1.0.0", contents=None, **fields):
    manifest, archive = {"name": name, "version": version, **fields}, io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for file, text in {"package.json": json.dumps(manifest), **(contents or {})}.items():
            member = tarfile.TarInfo(f"package/{file}")
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    path = f"/{name}/-/{name}-{version}.tgz"
    _, earlier = registry.replies.get(f"/{name}", (200, "{}"))
    versions = json.loads(earlier).get("versions", {})
    versions[version] = {**manifest, "dist": {"tarball": registry.url + path}}
    listing = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
    registry.replies[path] = 200, archive.getvalue()
    registry.replies[f"/{name}"] = 200, json.dumps(listing).encode()


@pytest.fixture
def build(bench, sandbox, registry):
    options = GradingOptions(npm_registry=registry.url)
    return lambda: Builder(sandbox, options).build(bench.app, print)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_install_that_is_killed_is_our_fault(bench, registry, build, number):
    publish(registry, "tea")
    bench.submit_build(PAGE, dependencies={"tea": "1"})
    with (
        killing(lambda command: command.startswith("npm install"), number),
        pytest.raises(PlatformFault, match="was killed"),
    ):
        build()


def test_an_app_cannot_pass_its_bad_version_off_as_a_kill(bench, build):
    bench.submit_build(PAGE, dependencies={"tea": "a\nsignal SIGTERM"})
    with pytest.raises(BuildFailed):
        build()


def test_install_runs_no_script_and_ignores_npmrc_and_the_authors_mirror(bench, registry, build):
    publish(registry, "tea", scripts={"postinstall": "touch ran"})
    locked = {"version": "1.0.0", "resolved": f"{registry.url}/mirror/tea/-/tea-1.0.0.tgz"}
    scripts = {"preinstall": "exit 1", "build": f"{PAGE} && ls node_modules/tea > dist/listing"}
    bench.submit(
        {
            "package.json": {"scripts": scripts, "dependencies": {"tea": "^1"}},
            "package-lock.json": {"lockfileVersion": 3, "packages": {"node_modules/tea": locked}},
            ".npmrc": f"registry={registry.url}/mirror\nscript-shell=/bin/false",
        }
    )
    assert (build() / "listing").read_text() == "package.json\n"
    assert not any("mirror" in path for path in registry.seen)


@pytest.mark.parametrize(
    ("wanted", "code"), [({"absent": "1"}, "E404"), ({"semver": "9"}, "ETARGET")]
)
def test_unknown_package_or_version_is_the_submissions_fault(bench, build, wanted, code):
    bench.submit_build(PAGE, dependencies=wanted)
    with pytest.raises(BuildFailed, match=code):
        build()


@pytest.mark.parametrize(
    ("status", "field"),
    [(503, "dependencies"), (503, "optionalDependencies"), (404, "dependencies")],
)
def test_registry_that_fails_or_has_nothing_is_our_fault(bench, registry, build, status, field):
    registry.status, registry.replies = status, {}
    bench.submit_build(PAGE, **{field: {"tea": "1"}})
    with pytest.raises(RegistryOutage):
        build()


@pytest.mark.parametrize("source", ["git+{}/a.git", "{}/a.tgz"])
def test_dependency_of_a_dependency_must_be_in_the_registry_too(bench, registry, build, source):
    elsewhere = registry.url.replace("127.0.0.1", "localhost")
    publish(registry, "tea", dependencies={"a": source.format(elsewhere)})
    bench.submit_build(PAGE, dependencies={"tea": "1"})
    with pytest.raises(BuildFailed):
        build()
    assert not any(path.startswith("/a.") for path in registry.seen)


def test_unreachable_registry_is_our_fault(bench, sandbox):
    bench.submit_build(PAGE, dependencies={"tea": "1"})
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        options = GradingOptions(npm_registry=f"https://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(RegistryOutage):
            Builder(sandbox, options).build(bench.app, print)


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize("line", ["CONNECT {} HTTP/1.1\r\n\r\nGET /x", "GET http://{}/x"])
def test_proxy_passes_only_listed_addresses(sandbox, listener, line, allowed):
    request = line.format(listener.url.removeprefix("http://")) + " HTTP/1.1\r\n\r\n"
    with (
        allow_only(sandbox, [listener.server_address] if allowed else []) as proxy,
        socket.socket(socket.AF_UNIX) as client,
    ):
        client.connect(str(proxy.socket_path))
        client.sendall(request.encode())
        assert client.makefile("rb").read().split()[1] == (b"200" if allowed else b"403")
    assert listener.seen == (["/x"] if allowed else [])


@pytest.mark.parametrize(
    "wanted",
    [
        "git+ssh://localhost/a.git",
        "github:a/b",
        "a/b",
        "file:../a",
        "..",
        "a.tgz",
        "http://localhost/a",
        "npm:a@file:b",
        "link:a",
        7,
    ],
)
def test_git_file_and_url_dependencies_are_refused(bench, wanted):
    for fields in (
        {"devDependencies": {"a": wanted}},
        {"dependencies": {"b": "1"}, "overrides": {"b": {"a": wanted}}},
    ):
        bench.submit_build(PAGE, **fields)
        with pytest.raises(BuildFailed, match="Only packages from the npm registry"):
            install_files(bench.app)


def test_git_dependency_in_a_lock_file_is_refused(bench):
    bench.submit_build(PAGE, dependencies={"a": "1"})
    entry = {"version": "1.0.0", "resolved": "git+ssh://localhost/a.git"}
    bench.submit({"package-lock.json": {"packages": {"node_modules/a": entry}}})
    with pytest.raises(BuildFailed, match=r"package-lock\.json asks for"):
        install_files(bench.app)


@pytest.mark.parametrize(
    "wanted", ["", "*", "latest", "^1.2.3-rc.1", ">=1 <3 || 4.x", "npm:@a/b@~1"]
)
def test_registry_versions_are_accepted(bench, wanted):
    bench.submit_build(PAGE, dependencies={"a": wanted})
    assert install_files(bench.app) == {"package.json": {"dependencies": {"a": wanted}}}


def test_newest_output_is_served_without_its_links_and_special_files(bench, build):
    bench.submit({"dist/index.html": "stale"})
    bench.submit_build(
        f"mkdir out && cd out && echo new > index.html && mkfifo pipe && ln -s {bench.folder} task"
        f" && ln -s {bench.app}/package.json file"
    )
    assert {path.name: path.read_text() for path in build().iterdir()} == {"index.html": "new\n"}


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("mkdir real && touch real/index.html && ln -s real dist", "left no index.html"),
        (f"{PAGE} && truncate -s 3G dist/sparse", "larger than 2 GiB"),
        (f"{PAGE} && mkdir -p dist/{'a/' * 100}", "deeply nested"),
    ],
)
def test_unusable_output_fails_the_build(bench, build, script, message):
    bench.submit_build(script)
    with pytest.raises(BuildFailed, match=message):
        build()


def test_missing_node_is_our_fault(bench, build, monkeypatch):
    bench.submit_build(PAGE)
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    with pytest.raises(NodeUnavailable):
        build()


# Each pins tea 1.0.0, which needs cup 1.0.0, while the app itself needs cup 2.0.0.
LOCKS = {
    "pnpm 5": """
lockfileVersion: 5.4
dependencies: {tea: 1.0.0_pot@1.0.0, cup: 2.0.0}
packages:
  /tea/1.0.0_pot@1.0.0: {dependencies: {cup: 1.0.0}}
""",
    "pnpm 6": """
lockfileVersion: '6.0'
dependencies: {tea: {version: 1.0.0(pot@1.0.0)}, cup: {version: 2.0.0}}
packages:
  /tea@1.0.0(pot@1.0.0): {dependencies: {cup: 1.0.0}}
""",
    "pnpm 9": """
lockfileVersion: '9.0'
importers:
  .: {dependencies: {tea: {version: 1.0.0}, cup: {version: 2.0.0}}}
snapshots:
  tea@1.0.0: {dependencies: {cup: 1.0.0}}
""",
    "yarn classic": """
# yarn lockfile v1
cup@^1:
  version "1.0.0"
cup@^2:
  version "2.0.0"
"tea@>=1 <2", tea@^1:
  version "1.0.0"
  dependencies:
    cup "^1"
""",
    "yarn berry": """
__metadata:
  version: 8
"cup@npm:^1": {version: 1.0.0}
"cup@npm:^2": {version: 2.0.0}
"tea@npm:1, tea@npm:^1": {version: 1.0.0, dependencies: {cup: "npm:^1"}}
""",
}
LOCKED = {"dependencies": {"tea": "^1", "cup": "^2"}}


def lock_file(kind):
    return {"yarn.lock" if "yarn" in kind else "pnpm-lock.yaml": LOCKS[kind]}


@pytest.mark.parametrize("kind", LOCKS)
def test_pnpm_and_yarn_lock_files_are_translated(bench, kind):
    bench.submit({"package.json": LOCKED, **lock_file(kind)})
    top = install_files(bench.app)["package-lock.json"]["dependencies"]
    found = top["tea"], top["tea"]["dependencies"]["cup"], top["cup"]
    assert [entry["version"] for entry in found] == ["1.0.0", "1.0.0", "2.0.0"]


def test_locked_versions_are_installed_with_none_of_pnpms_or_yarns_hooks(bench, registry, build):
    for version in ("1.0.0", "1.1.0"):
        publish(registry, "tea", version, dependencies={"cup": "^1"})
    for version in ("1.0.0", "1.1.0", "2.0.0", "2.1.0"):
        publish(registry, "cup", version)
    scripts = {
        "build": "yarn --frozen-lockfile && pnpm install && pnpm run page && yarn list -p",
        "page": PAGE,
        "list": "pnpm exec sh list.sh",
    }
    manifest = {
        "scripts": scripts,
        "packageManager": "pnpm@9.0.0",
        "devEngines": {"packageManager": {"name": "pnpm"}},
    }
    bench.submit(
        {
            "package.json": LOCKED | manifest,
            "package-lock.json": "stale, and not the named package manager's",
            "list.sh": """for name in tea tea/node_modules/cup cup; do
                node $1 "require('./node_modules/$name/package.json').version"; done > dist/list""",
            ".pnpmfile.cjs": "process.exit(1)",
            ".yarnrc": 'yarn-path "./.pnpmfile.cjs"',
            ".yarnrc.yml": "plugins: [./.pnpmfile.cjs]",
            **lock_file("pnpm 9"),
        }
    )
    assert (build() / "list").read_text().split() == ["1.0.0", "1.0.0", "2.0.0"]


def test_resolutions_become_overrides_where_npm_can_express_them(bench):
    resolutions = {"**/pot": "1", "tea": "2", "a/b": "1", "lid": "patch:lid"}
    bench.submit({"package.json": LOCKED | {"resolutions": resolutions}})
    assert install_files(bench.app)["package.json"]["overrides"] == {"pot": "1"}


@pytest.mark.parametrize("text", ["a: [", "[" * 2000], ids=["cut off", "deep"])
def test_unreadable_lock_file_is_named(bench, text):
    bench.submit({"package.json": LOCKED, "pnpm-lock.yaml": text})
    with pytest.raises(BuildFailed, match=r"pnpm-lock\.yaml cannot be read"):
        install_files(bench.app)


def test_app_that_needs_a_server_is_told_so(bench, registry, build):
    bench.submit({"package.json": {"dependencies": {"express": "4"}}})
    with pytest.raises(BuildFailed, match="Express app needs a server"):
        build()
    publish(registry, "next")
    bench.submit_build("mkdir .next", dependencies={"next": "1"})
    with pytest.raises(BuildFailed, match=r"Next\.js app needs a server.*output: 'export'"):
        build()


@pytest.mark.parametrize(
    ("link", "base"),
    [
        ("/a/b/js/app.js", "/a/b/"),
        ("/js/app.js", "/"),
        ("/a/absent.js", "/"),
        ("//a/js/app.js", "/"),
    ],
)
def test_site_is_served_below_the_path_that_its_build_expects(bench, link, base):
    bench.submit({"index.html": f'<script src="{link}"></script>', "js/app.js": "code"})
    record_base_path(bench.app)
    assert base_path(bench.app) == base
    assert answer(bench.app, f"{base}js/app.js", navigation=False).file.read_bytes() == b"code"


def test_translated_lock_holds_a_package_to_its_hash_and_knows_aliases(bench, registry, build):
    publish(registry, "tea")
    entry = f'  version "1.0.0"\n  integrity sha512-{"A" * 86}==\n'
    bench.submit_build(PAGE, dependencies={"tea": "1", "brew": "npm:tea@1"})
    bench.submit({"yarn.lock": f'tea@1:\n{entry}"brew@npm:tea@1":\n{entry}'})
    with pytest.raises(BuildFailed, match="EINTEGRITY"):
        build()
    assert "/brew" not in registry.seen


def test_binary_for_this_platform_is_installed_though_the_lock_file_lacks_it(
    bench, registry, build
):
    binaries = {"tea-linux": "1.0.0", "tea-darwin": "1.0.0"}
    publish(registry, "tea", optionalDependencies=binaries)
    publish(registry, "tea-linux", os=["linux"])
    publish(registry, "tea-darwin", os=["darwin"])
    packages = {
        "": {"dependencies": {"tea": "1"}},
        "node_modules/tea": {"version": "1.0.0", "optionalDependencies": binaries},
        "node_modules/tea-darwin": {"version": "1.0.0", "optional": True, "os": ["darwin"]},
    }
    bench.submit_build(f"{PAGE} && ls node_modules > dist/list", dependencies={"tea": "1"})
    bench.submit({"package-lock.json": {"lockfileVersion": 3, "packages": packages}})
    assert (build() / "list").read_text().split() == ["tea", "tea-linux"]


INTER = "https://fonts.googleapis.com/css2?family=Inter:wght@100..900&display=swap"
# Fails as Next.js does. test_frameworks.py has the real one.
NEEDS_INTER = f"""
const file = process.env.NEXT_FONT_GOOGLE_MOCKED_RESPONSES, fs = require("fs");
if (!file) throw "An error occurred in `next/font`. Failed to fetch {INTER}";
fs.mkdirSync("out");
fs.writeFileSync("out/index.html", require(file)["{INTER}"]);
"""


@pytest.fixture
def build_with_inter(bench, sandbox):
    bench.submit_build("node build.js")
    bench.submit({"build.js": NEEDS_INTER})
    return lambda cdn: Builder(sandbox, GradingOptions(cdn=cdn)).build(bench.app, print)


def test_a_build_that_lacks_a_google_font_gets_it(build_with_inter, google_fonts):
    site = build_with_inter(google_fonts("Inter:wght@100..900"))
    assert "src:url(https://fonts.gstatic.com/Inter.woff2)" in (site / "index.html").read_text()


def test_a_font_that_cannot_be_had_is_blamed_rightly(build_with_inter, google_fonts, tmp_path):
    with pytest.raises(BuildFailed, match="not on the grader's list"):
        build_with_inter(CdnOptions())
    cdn = google_fonts("Inter:wght@100..900", status=400)
    with pytest.raises(BuildFailed, match="answered 400"):
        build_with_inter(cdn)
    for file in (tmp_path / "cdn").glob("*/*"):
        file.write_text("damaged")
    with pytest.raises(CdnOutage):
        build_with_inter(cdn)
