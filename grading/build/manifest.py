"""Read package.json and the lock file, and keep only what may safely be installed."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from grading.build.lock_files import translate_lock
from grading.environments.installers.npm import Json
from grading.faults import BuildFailed

_MAX_BYTES = 32 * 2**20
_DEPENDENCY_FIELDS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_INSTALL_FIELDS = (*_DEPENDENCY_FIELDS, "peerDependenciesMeta", "overrides")
# With the package manager that writes each.
_LOCK_FILES = {
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
}

# A version, range or tag, perhaps of an alias; or an override's reference to a dependency.
_FROM_REGISTRY = re.compile(r"(npm:(@[\w.-]+/)?[\w.-]+@?)?(?!\.)[\w\s.^~<>=|*+-]*|\$[\w@/.-]+")
_ANYWHERE = re.compile(r"(?:\*\*/)?((?:@[\w.-]+/)?[\w.-]+)")
_ARCHIVE = re.compile(r"\.(tgz|tar|tar\.gz)$", re.IGNORECASE)
_REGISTRY_TARBALL = re.compile(r"https?://\S+/(-|download)/\S+\.tgz([?#]\S*)?")


def read_manifest(app: Path) -> Json:
    """The app's package.json, empty if there is none."""
    path = app / "package.json"
    return _read(path) if path.is_file() else {}


def has_build_script(manifest: Json) -> bool:
    scripts = manifest.get("scripts")
    return isinstance(scripts, dict) and bool(scripts.get("build"))


def install_files(app: Path) -> dict[str, Json]:
    """All that npm gets to see of the app, by file name. Empty if there is nothing to install."""
    manifest = read_manifest(app)
    if not any(manifest.get(field) for field in _DEPENDENCY_FIELDS):
        return {}
    if forced := _forced_versions(manifest):
        manifest.setdefault("overrides", forced)
    for field in (*_DEPENDENCY_FIELDS, "overrides"):
        for name, wanted in _requirements(field, manifest.get(field) or {}):
            _require_registry("package.json", name, wanted)
    asked = {key: manifest[key] for key in _INSTALL_FIELDS if key in manifest}
    # Apps that differ only in their name, or in the order of a list, can then share an install.
    asked |= {key: dict(sorted(asked[key].items())) for key in _DEPENDENCY_FIELDS if asked.get(key)}
    files = {"package.json": asked}
    if path := _lock_file(app, manifest):
        lock = _read(path) if path.suffix == ".json" else translate_lock(path, manifest)
        _forget_addresses(path.name, lock)
        _forget_name(lock)
        files["package-lock.json"] = lock
    return files


def _forget_name(lock: Json) -> None:
    packages = lock.get("packages")
    for entry in (lock, isinstance(packages, dict) and packages.get("")):
        if isinstance(entry, dict):
            entry.pop("name", None)
            entry.pop("version", None)


def _lock_file(app: Path, manifest: Json) -> Path | None:
    manager = str(manifest.get("packageManager")).partition("@")[0]
    names = sorted(_LOCK_FILES, key=lambda name: _LOCK_FILES[name] != manager)
    return next((app / name for name in names if (app / name).is_file()), None)


def _forced_versions(manifest: Json) -> Json:
    """Those of yarn's resolutions and pnpm's overrides that npm can express."""
    pnpm = manifest.get("pnpm")
    tables = [manifest.get("resolutions"), isinstance(pnpm, dict) and pnpm.get("overrides")]
    # npm refuses to override the app's own dependencies.
    direct = {
        name
        for field in _DEPENDENCY_FIELDS
        for name, _ in _requirements(field, manifest.get(field) or {})
    }
    return {
        found[1]: wanted
        for table in tables
        if isinstance(table, dict)
        for key, wanted in table.items()
        if (found := _ANYWHERE.fullmatch(key)) and found[1] not in direct
        if isinstance(wanted, str) and wanted != "-" and _FROM_REGISTRY.fullmatch(wanted[:256])
    }


def _read(path: Path) -> Json:
    if path.stat().st_size > _MAX_BYTES:
        raise BuildFailed(f"{path.name} is larger than {_MAX_BYTES // 2**20} MiB.")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BuildFailed(f"{path.name} is not valid JSON: {error}.") from None
    if not isinstance(content, dict):
        raise BuildFailed(f"{path.name} must hold a JSON object.")
    return content


def _requirements(field: str, listed: object) -> Iterator[tuple[str, object]]:
    if not isinstance(listed, dict):
        raise BuildFailed(f"In package.json, {field} must be an object.")
    pending = list(listed.items())
    for name, wanted in pending:
        if field == "overrides" and isinstance(wanted, dict):
            pending.extend(wanted.items())
        else:
            yield name, wanted


def _require_registry(file: str, name: str, wanted: object) -> None:
    if (
        not isinstance(wanted, str)
        or len(wanted) > 256
        or not _FROM_REGISTRY.fullmatch(wanted)
        or _ARCHIVE.search(wanted)
    ):
        raise BuildFailed(
            f"{file} asks for {name!r:.100} from {wanted!r:.200}. Only packages from the npm "
            "registry are installed: replace git, file and URL dependencies with a version."
        )


def _forget_addresses(file: str, lock: Json) -> None:
    """Lock files name their author's mirror. Versions and hashes stay, so the bytes are alike."""
    pending = [lock.get("packages"), lock.get("dependencies")]
    for packages in pending:
        for name, entry in packages.items() if isinstance(packages, dict) else ():
            if name and isinstance(entry, dict):
                address = entry.pop("resolved", None)
                if address and not _REGISTRY_TARBALL.fullmatch(str(address)[:1024]):
                    _require_registry(file, name, address)
                _require_registry(file, name, entry.get("version", ""))
                pending.append(entry.get("dependencies"))
