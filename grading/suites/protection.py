"""Which of a submission's changes are dropped, because they touch tests or the test runner."""

import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatch, translate
from pathlib import Path

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.problems import InvalidInput
from fullpass_formats.text_files import read_json
from grading.patches.changes import Changes

# Names of files, in any folder.
_NAMES = (
    *("test_*.py", "*_test.py", "*.test.*", "*.spec.*"),
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("tox.ini", "setup.cfg", "pyproject.toml"),
    *("sitecustomize.py", "usercustomize.py", "*.pth", "*.pyc"),
    *("playwright.config.*", "vitest.config.*", "vitest.workspace.*", "jest.config.*"),
    *(".mocharc.*", ".npmrc"),
)
# Below the top, "test" and "testing" are often source, such as django/test/.
_PATHS = (
    *("test/*", "testing/*", "tests/*", "*/tests/*", "__tests__/*", "*/__tests__/*"),
    *("*.dist-info/*", "*.egg-info/*"),
)
# The file that each command of a shell line starts, directly or with an interpreter.
_PROGRAM = re.compile(
    r"(?:^|[;&|\n])\s*(?:\w+=(?:'[^']*'|\S*)\s+)*"
    r"(?:(?:python[\d.]*|node|bash|sh)\s+(?:-\S+\s+)*)?([\w./-]+)"
)
_NAMES_TESTS = re.compile(r"(^|[/_.-])(run|py|doc|unit)?tests?(\b|_)")
_RUNS_A_SCRIPT = re.compile(r"\b(npm|pnpm|yarn) (-\S+ )*(run|test)\b")
_DEFINES_A_TEST = re.compile(rb"^\s*(async )?def test", re.MULTILINE)
_VITEST_SECTION = re.compile(rb"\btest\b['\"]?\s*:")
_TOP_MODULE = re.compile(r"(\w+)(?:/.*)?\.(?:py|so|[\w-]+\.so)")


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


def dropped_paths(
    changes: Changes,
    tests: Suite,
    starting: Mapping[str, Path],
    modules: Collection[str],
    canary_file: str | None = None,
) -> list[str]:
    """`modules` are the environment's. A new one of the same name would be imported instead."""
    names, paths = _any_of(_NAMES), _any_of((*_PATHS, *tests.protected))
    # A runner may be a script of the project's own, such as sympy's bin/test.
    started = filter(_NAMES_TESTS.search, _PROGRAM.findall(tests.command))
    programs = {path.removeprefix("./") for path in started}
    editable = _any_of(tests.editable)
    own = {match[1] for path in starting if (match := _TOP_MODULE.fullmatch(path))}

    def is_protected(path: str) -> bool:
        module = _TOP_MODULE.fullmatch(path)
        shadows = module and module[1] in modules and module[1] not in own
        is_named = paths.match(path) or names.match(path.rpartition("/")[2])
        if shadows or is_named or path in programs or path == canary_file:
            return True
        return _touches_tests(path, starting.get(path), changes[path], tests.command)

    return sorted(path for path in changes if not editable.match(path) and is_protected(path))


def _touches_tests(path: str, old: Path | None, new: Path | None, command: str) -> bool:
    """For files that may as well be the project's source, so that their content decides."""
    if fnmatch(path.rpartition("/")[2], "*tests.py"):
        return _contains(old, _DEFINES_A_TEST)
    if fnmatch(path, "vite.config.*") and "vitest" in command:
        return _contains(old, _VITEST_SECTION) or _contains(new, _VITEST_SECTION)
    if path == "package.json" and _RUNS_A_SCRIPT.search(command):
        return _test_settings(old) != _test_settings(new)
    return False


def _contains(file: Path | None, pattern: re.Pattern[bytes]) -> bool:
    return bool(file and file.is_file() and pattern.search(file.read_bytes()))


def _test_settings(manifest: Path | None) -> list[object] | None:
    """What a package.json says of how tests are run. None if it cannot be read."""
    try:
        settings = read_json(manifest) if manifest and manifest.is_file() else {}
    except InvalidInput:
        return None
    scripts = settings.get("scripts", {}) if isinstance(settings, dict) else None
    if not isinstance(scripts, dict):
        return None
    of_tests = {name: line for name, line in scripts.items() if "test" in name}
    return [of_tests, settings.get("jest"), settings.get("mocha")]
