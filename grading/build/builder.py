"""Turn an app's files into a site: static pages, built if need be, or the app's server."""

import os
import re
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from fullpass_formats.benchmarks.tasks import Task
from grading.build.files import copy_files
from grading.build.manifest import has_build_script, read_manifest
from grading.build.node_version import require_new_enough_node
from grading.build.workspace import BuildWorkspaces, Log
from grading.environments.installers.npm import Json
from grading.environments.installers.runtime import Runtime
from grading.faults import BuildFailed, EnvironmentUnavailable
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Command, Sandbox
from grading.sandbox.execution import run_soundly
from grading.sandbox.scratch import remove_tree
from grading.sites.server import ServerSite
from grading.sites.site import Site
from grading.sites.static import BASE_PATH, BASE_PATH_FILE, StaticSite

_OUTPUT_FOLDERS = ("dist", "build", "out", "build/client", ".output/public")
_STATIC_FILES = "Build its pages into dist/, build/ or out/, with no calls to its own API."
# A package that implies a server, its name, and how to do without the server.
_SERVERS = (
    ("next", "Next.js", "Set output: 'export' in next.config."),
    ("nuxt", "Nuxt", "Build with `nuxt generate`."),
    ("@sveltejs/kit", "SvelteKit", "Use @sveltejs/adapter-static."),
    ("@remix-run/dev", "Remix", "Set ssr: false."),
    ("@react-router/dev", "React Router", "Set ssr: false."),
    ("express", "Express", _STATIC_FILES),
    ("fastify", "Fastify", _STATIC_FILES),
    ("koa", "Koa", _STATIC_FILES),
)
_ASSET = re.compile(r"""\b(?:src|href)=["']?(/[\w./@~-]{1,500}\.(?:m?js|css))\b""")
_MAX_INDEX_CHARACTERS = 2**20


def first_pages(entry: str) -> list[str]:
    """The files of which one must exist for the entry page to open, the likeliest first."""
    path = unquote(re.split("[?#]", entry)[0]).strip("/")
    if path.endswith((".html", ".htm", ".svg", ".xhtml")):
        return [path]
    # It may be a client-side route.
    return ["index.html", *([f"{path}/index.html", f"{path}.html"] if path else [])]


def output_folder(workspace: Path, named: str, pages: Sequence[str]) -> Path | None:
    """The folder with the newest first page, since a stale one may have been submitted."""
    written = {}
    for name in [named] if named else _OUTPUT_FOLDERS:
        folder = workspace.resolve() / name
        for page in (folder / page for page in pages):
            with suppress(OSError):
                found = os.lstat(page)
                if stat.S_ISREG(found.st_mode) and page.resolve() == page:
                    written[folder] = found.st_ctime_ns
    return max(written, key=written.__getitem__, default=None)


def nothing_to_serve(manifest: Json, finding: str) -> BuildFailed:
    sections = [manifest.get("dependencies"), manifest.get("devDependencies")]
    for package, name, remedy in _SERVERS:
        if any(isinstance(section, dict) and package in section for section in sections):
            return BuildFailed(
                f"This {name} app needs a server, and this task is graded as static files. "
                f"{remedy} {finding}"
            )
    return BuildFailed(finding)


def record_base_path(site: Path, pages: Sequence[str] = ("index.html",)) -> str | None:
    """Read Vite's `base`, CRA's `homepage` or Next's `basePath` off the links that they wrote."""
    first = next(filter(Path.is_file, (site / page for page in pages)))
    with first.open(errors="replace") as index:
        assets = _ASSET.findall(index.read(_MAX_INDEX_CHARACTERS))
    for asset in assets[:100]:
        # Try the asset's whole path first, and then ever shorter endings of it.
        for slash in re.finditer("/", asset):
            base: str = asset[: slash.end()]
            rest = asset.removeprefix(base)
            with suppress(OSError):
                if ".." in rest or rest.startswith("/") or not (site / rest).is_file():
                    continue
                if not BASE_PATH.fullmatch(base):
                    break
                (site / BASE_PATH_FILE).write_text(base)
                return base
    return None


_NODE_PROGRAM = re.compile(r"\b(node|npm|npx|pnpm|yarn)\b")
_PYTHON_PROGRAM = re.compile(r"python[\d.]*|flask|gunicorn|uvicorn|hypercorn|daphne")
# The first word of each command in a shell line. Quoted text is consumed, and gives no name.
_PROGRAM = re.compile(
    r"""'[^']*'|"[^"]*"|(?:^|&&|;)\s*(?:\w+=\S*\s+)*(?:exec\s+)?([A-Za-z][\w.-]*)(?=\s|$)"""
)


class Builder:
    """Builds the apps of one task. Never changes the folders that it is given."""

    def __init__(
        self,
        sandbox: Sandbox,
        options: GradingOptions,
        task: Task | None = None,
        runtime: Callable[[], Runtime] = Runtime,
    ) -> None:
        self._sandbox, self._options = sandbox, options
        self._server = task.server if task else None
        self._starts_with_node = bool(task and (task.starting_app / "package.json").is_file())
        self._entry, self._output = (task.entry, task.output) if task else ("", "")
        self._workspaces = BuildWorkspaces(sandbox, options, runtime)

    def with_overlay(self, app: Path, overlay: Path) -> Path:
        """A scratch copy of `app` with `overlay` laid over it."""
        copy = self._sandbox.new_folder()
        copy_files(app.resolve(), copy)
        copy_files(overlay.resolve(), copy)
        return copy

    def site(self, app: Path, log: Log, on_stage: Callable[[str], None] = lambda _: None) -> Site:
        if self._server:
            return self._server_site(self._server.command, app, log, on_stage)
        return StaticSite(self.build(app, log, on_stage), self._entry)

    def build(self, app: Path, log: Log, on_stage: Callable[[str], None] = lambda _: None) -> Path:
        """Return the folder of static files to serve. A built one holds regular files only."""
        manifest = read_manifest(app)
        if not has_build_script(manifest):
            return self._as_it_stands(app, manifest, log)
        workspace = self._workspaces.built(app, log, on_stage)
        try:
            return self._collect(workspace.folder, manifest, log)
        finally:
            remove_tree(workspace.folder)

    def _as_it_stands(self, app: Path, manifest: Json, log: Log) -> Path:
        folder, pages = app / self._output, first_pages(self._entry)
        is_inside = folder.resolve().is_relative_to(app.resolve())
        if not (is_inside and any((folder / page).is_file() for page in pages)):
            raise nothing_to_serve(
                manifest,
                f"The app has neither {Path(self._output, pages[0])} nor a package.json with a "
                "build script in its top folder.",
            )
        log("No build script, so the app is served as it stands.")
        return folder

    def _collect(self, workspace: Path, manifest: Json, log: Log) -> Path:
        pages = first_pages(self._entry)
        if not (output := output_folder(workspace, self._output, pages)):
            places = f"{self._output}/" if self._output else "dist/, build/ or out/"
            message = f"The build left no {pages[0]} in {places}. Links do not count."
            raise nothing_to_serve(manifest, message)
        site = self._sandbox.new_folder()
        try:
            ignored = ["node_modules"] if output == workspace.resolve() else []
            left_out = copy_files(output, site, ignored)
        except PermissionError:
            raise BuildFailed("The build left files that cannot be read.") from None
        for path in left_out[:20]:
            log(f"Not served, as it is a link or a special file: {path}")
        if base := record_base_path(site, pages):
            log(f"Served at {base}, as the build expects.")
        return site

    def _server_site(
        self, line: str, app: Path, log: Log, on_stage: Callable[[str], None]
    ) -> ServerSite:
        workspace = self._workspaces.built(app, log, on_stage)
        # Deleting package.json must not turn a missing program of the app's into the grader's.
        with_node = bool(self._starts_with_node or read_manifest(app) or _NODE_PROGRAM.search(line))
        # As under `npm start`, the app's installed programs are found by name.
        script = f'PATH="$PWD/node_modules/.bin:$PATH"\n{line}' if with_node else line
        command = self._workspaces.command(
            ["sh", "-c", script], workspace.folder, with_node=with_node
        )
        variables = {"PYTHONUNBUFFERED": "1", **command.environment}
        command = replace(command, environment=variables)
        log(f"$ {line}")

        def rule_out_our_fault(output: str) -> None:
            if with_node:
                require_new_enough_node("\n".join(workspace.install_log), f"{line}\n{output}")
                self._workspaces.node.verify()
            self._require_programs(line, command, with_node)

        seconds = self._options.page_seconds
        return ServerSite(self._sandbox, command, self._entry, seconds, rule_out_our_fault)

    def _require_programs(self, line: str, command: Command, with_node: bool) -> None:
        """Programs come from the machine or the task's environment, so no app is to blame for one.

        A Node app may bring programs of its own, so there only Python's are looked for.
        """
        for program in filter(None, _PROGRAM.findall(line)):
            if with_node and not _PYTHON_PROGRAM.fullmatch(program):
                continue
            search = ["sh", "-c", f"command -v {program}"]
            probe = replace(command, arguments=search, folder=self._sandbox.new_folder())
            if not run_soundly(self._sandbox, probe, 60).ok:
                raise EnvironmentUnavailable(
                    f'The task\'s server needs {program}. Name it under "environment" in '
                    "task.json, or install it on the grader's machine."
                )
