"""Turn a pnpm or yarn lock file into npm's, so that neither of those programs has to run."""

from collections import ChainMap
from pathlib import Path
from typing import Any

import yaml

from fullpass_formats.decoding import open_text
from grading.build.lock_graph import Graph, Package, Pin, read_pnpm, read_yarn
from grading.faults import BuildFailed

_MAX_BYTES = 4 * 2**20
_MAX_PACKAGES = 20_000
# Versions that need each other in a circle would nest for ever.
_MAX_DEPTH = 16


def translate_lock(path: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    if path.stat().st_size > _MAX_BYTES:
        raise BuildFailed(f"{path.name} is larger than {_MAX_BYTES // 2**20} MiB.")
    try:
        with path.open("rb") as file, open_text(file) as content:
            text = content.read()
        graph = read_yarn(text, manifest) if path.name == "yarn.lock" else read_pnpm(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BuildFailed(f"{path.name} cannot be read: {error!s:.300}") from None
    return npm_lock(graph, path.name)


def npm_lock(graph: Graph, file: str) -> dict[str, Any]:
    """The contents of a package-lock.json that pins `graph`, which was read from `file`."""
    # For format 1, npm asks the registry for each package's programs, platforms and peers.
    return {"lockfileVersion": 1, "requires": True, "dependencies": _lay_out(graph, file)}


def _lay_out(graph: Graph, file: str) -> dict[str, Any]:
    """Each package goes to the top, or below the one that needs it if its name is taken."""
    top: dict[str, Any] = {}
    pending: list[tuple[Package, ChainMap[str, Any]]] = [(graph.app, ChainMap(top))]
    for package, visible in pending:
        for name, pin in package.needs.items():
            version = _version(name, pin)
            taken = visible.get(name)
            if taken and (taken["version"] == version or len(visible.maps) > _MAX_DEPTH):
                continue
            needed = graph.packages.get(pin, Package())
            entry: dict[str, Any] = {"version": version, "dependencies": {}}
            # Given a hash for an alias, npm looks up the alias's name and not the package's.
            if needed.integrity and name == pin.name:
                entry["integrity"] = needed.integrity
            place = visible if taken else ChainMap(top)
            place[name] = entry
            pending.append((needed, place.new_child(entry["dependencies"])))
            if len(pending) > _MAX_PACKAGES:
                raise BuildFailed(f"{file} asks for more than {_MAX_PACKAGES:,} packages.")
    return top


def _version(name: str, pin: Pin) -> str:
    return pin.version if name == pin.name else f"npm:{pin.name}@{pin.version}"
