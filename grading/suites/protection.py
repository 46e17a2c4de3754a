"""Which of a submission's changes are dropped, because they touch tests or the test runner."""

import re
from collections.abc import Collection, Iterable
from fnmatch import translate

from fullpass_formats.benchmarks.task_settings import Suite

# Names of files, in any folder.
_NAMES = (
    *("test_*.py", "*_test.py", "tests.py", "*_tests.py", "*.test.*", "*.spec.*"),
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
# These are a project's source too, so they are the runner's only where the command reads them.
_READ_BY_COMMANDS = {
    r"\b(npm|pnpm|yarn) (run|test)\b": "package.json",
    r"\bvitest\b": "vite.config.*",
}
# The file that each command of a shell line starts, directly or with an interpreter.
_PROGRAM = re.compile(
    r"(?:^|[;&|\n])\s*(?:\w+=(?:'[^']*'|\S*)\s+)*(?:(?:python[\d.]*|node|bash|sh)\s+)?([\w./-]+)"
)
_TOP_MODULE = re.compile(r"(\w+)(?:/.*)?\.(?:py|so|[\w-]+\.so)")


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


def dropped_paths(
    changed: Iterable[str],
    tests: Suite,
    starting: Collection[str],
    modules: Collection[str],
    canary_file: str | None = None,
) -> list[str]:
    """`modules` are the environment's. A new one of the same name would be imported instead."""
    read = [path for words, path in _READ_BY_COMMANDS.items() if re.search(words, tests.command)]
    names, paths = _any_of(_NAMES), _any_of((*_PATHS, *read, *tests.protected))
    # A runner may be a script of the project's own, such as sympy's bin/test.
    programs = {p.removeprefix("./") for p in _PROGRAM.findall(tests.command) if "test" in p}
    editable = _any_of(tests.editable)
    own = {match[1] for path in starting if (match := _TOP_MODULE.fullmatch(path))}

    def is_protected(path: str) -> bool:
        module = _TOP_MODULE.fullmatch(path)
        shadows = module and module[1] in modules and module[1] not in own
        is_named = paths.match(path) or names.match(path.rpartition("/")[2])
        return bool(shadows or is_named or path in programs or path == canary_file)

    return sorted(path for path in changed if is_protected(path) and not editable.match(path))
