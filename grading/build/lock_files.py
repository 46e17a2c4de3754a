"""Turn the lock files of pnpm and Yarn into npm's, so that their versions are installed."""

import re
from collections import ChainMap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from fullpass_formats.text_files import open_text
from grading.faults import BuildFailed

_VERSION = r"\d+\.\d+\.\d+(?:[-+][0-9A-Za-z.+-]+)?"
_NAME = r"(?:@[\w.-]+/)?\w[\w.-]*"
# `1.0.0`, or `/name/1.0.0` and `name@1.0.0` for an alias. Peers may follow.
_PNPM_REFERENCE = re.compile(rf"(?:/?({_NAME})[@/])??({_VERSION})(?:[(_].*)?")
_YARN_ALIAS = re.compile(rf"npm:({_NAME})@.*")
_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies")

_MAX_BYTES = 4 * 2**20
_MAX_PACKAGES = 20_000
# Versions that need each other in a circle would nest for ever.
_MAX_DEPTH = 16


@dataclass(frozen=True)
class Pin:
    name: str
    version: str


@dataclass
class Package:
    integrity: str = ""
    # By the name that each is imported under.
    needs: dict[str, Pin] = field(default_factory=dict)


@dataclass
class Graph:
    """Holds registry packages only. Whatever is left out, npm resolves or refuses."""

    app: Package = field(default_factory=Package)
    packages: dict[Pin, Package] = field(default_factory=dict)


def read_pnpm(text: str) -> Graph:
    """Formats 5, 6 and 9."""
    lock = _yaml(text)
    app = Package(needs=_pnpm_needs(_table(lock, "importers").get(".", lock)))
    return Graph(app, _pnpm_packages(lock))


def read_pnpm_workspace(text: str) -> dict[str, Graph]:
    """A graph for each project of a workspace, by the path that the lock file gives it."""
    lock = _yaml(text)
    packages = _pnpm_packages(lock)
    return {
        path: Graph(Package(needs=_pnpm_needs(project)), packages)
        for path, project in _table(lock, "importers").items()
    }


def _pnpm_packages(lock: dict[str, Any]) -> dict[Pin, Package]:
    packages: dict[Pin, Package] = {}
    for section in ("packages", "snapshots"):
        for key, entry in _table(lock, section).items():
            if (found := _PNPM_REFERENCE.fullmatch(key)) and found[1]:
                package = packages.setdefault(Pin(found[1], found[2]), Package())
                package.integrity = package.integrity or _text(
                    _table(entry, "resolution"), "integrity"
                )
                package.needs |= _pnpm_needs(entry)
    return packages


def read_yarn(text: str, manifest: dict[str, Any]) -> Graph:
    """Classic and Berry. Berry's checksums are of its own archives, so are of no use to npm."""
    lock = _yaml(text) if re.search(r"^__metadata:", text, re.MULTILINE) else _yarn_classic(text)
    entries = {
        descriptor.strip(' "'): entry
        for key, entry in lock.items()
        for descriptor in key.split(",")
    }
    graph = Graph()
    pending: list[tuple[Package, object]] = [(graph.app, manifest)]
    for package, needer in pending:
        for name, wanted in _listed(needer).items():
            if not isinstance(wanted, str):
                continue
            entry = entries.get(f"{name}@{wanted}") or entries.get(f"{name}@npm:{wanted}")
            if re.fullmatch(_VERSION, version := _text(entry, "version")):
                alias = _YARN_ALIAS.fullmatch(wanted)
                pin = package.needs[name] = Pin(alias[1] if alias else name, version)
                if pin not in graph.packages:
                    graph.packages[pin] = Package(_text(entry, "integrity"))
                    pending.append((graph.packages[pin], entry))
    return graph


def _pnpm_needs(entry: object) -> dict[str, Pin]:
    needs = {}
    for name, listed in _listed(entry).items():
        reference = listed if isinstance(listed, str) else _text(listed, "version")
        if found := _PNPM_REFERENCE.fullmatch(reference):
            needs[name] = Pin(found[1] or name, found[2])
    return needs


def _yarn_classic(text: str) -> dict[str, Any]:
    """Indented like YAML, but with no colon between a key and its value."""
    tables: list[dict[str, Any]] = [{}]
    for line in text.splitlines():
        content = line.strip()
        if not content or content.startswith("#"):
            continue
        del tables[(len(line) - len(line.lstrip())) // 2 + 1 :]
        if content.endswith(":"):
            table: dict[str, Any] = {}
            tables[-1][content[:-1]] = table
            tables.append(table)
        else:
            key, _, value = content.partition(" ")
            tables[-1][key.strip('"')] = value.strip('"')
    return tables[0]


def _yaml(text: str) -> dict[str, Any]:
    # This loader makes only strings, lists and dictionaries. Its C twin crashes on deep nesting.
    documents = list(yaml.load_all(text, Loader=yaml.BaseLoader))
    # pnpm may lock its own version in a document before the app's.
    return documents[-1] if documents and isinstance(documents[-1], dict) else {}


def _listed(entry: object) -> dict[str, Any]:
    return {
        name: wanted
        for section in _SECTIONS
        for name, wanted in _table(entry, section).items()
        if re.fullmatch(_NAME, name)
    }


def _table(entry: object, key: str) -> dict[str, Any]:
    value = entry.get(key) if isinstance(entry, dict) else None
    return value if isinstance(value, dict) else {}


def _text(entry: object, key: str) -> str:
    value = entry.get(key) if isinstance(entry, dict) else None
    return value if isinstance(value, str) and len(value) <= 1024 else ""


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
