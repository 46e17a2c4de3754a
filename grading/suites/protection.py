"""Which of a submission's changes are dropped, because they touch tests or the test runner."""

import re
from collections.abc import Collection, Iterable
from fnmatch import translate

from fullpass_formats.benchmarks.task_settings import Suite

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
_TOP_MODULE = re.compile(r"(\w+)(?:/.*)?\.(?:py|so|[\w-]+\.so)")


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


def dropped_paths(
    changed: Iterable[str], tests: Suite, starting: Collection[str], modules: Collection[str]
) -> list[str]:
    """`modules` are the environment's. A new one of the same name would be imported instead."""
    names, paths = _any_of(_NAMES), _any_of((*_PATHS, *tests.protected))
    editable = _any_of(tests.editable)
    own = {match[1] for path in starting if (match := _TOP_MODULE.fullmatch(path))}

    def is_protected(path: str) -> bool:
        module = _TOP_MODULE.fullmatch(path)
        shadows = module and module[1] in modules and module[1] not in own
        return bool(shadows or paths.match(path) or names.match(path.rpartition("/")[2]))

    return sorted(path for path in changed if is_protected(path) and not editable.match(path))
