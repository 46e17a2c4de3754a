"""Find what a build wrote and the path that it expects, or say why there is nothing to serve."""

import os
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from grading.environments.npm import Json
from grading.faults import BuildFailed
from grading.sites.static import BASE_PATH, BASE_PATH_FILE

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
