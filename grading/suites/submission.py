"""Find what a submission changes. All of this happens before any hidden file is laid.

No run can show that a test was weakened, so the tests themselves are restored. Every other change
is kept, unless it turns out to disturb the tests.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from fnmatch import translate
from functools import cached_property
from pathlib import Path, PurePosixPath

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.files.file_names import parents
from fullpass_formats.files.trees import entry_of, is_plain_file, mode_of, read_tree, sha256_of
from fullpass_formats.grades.results import PATCH
from fullpass_formats.grades.suite_reports import CaseResult
from fullpass_formats.problems import InvalidInput
from grading.environments.base import LAYER, Project
from grading.evidence import Evidence
from grading.faults import BuildFailed, PatchFailed
from grading.patches.applying import apply_patch
from grading.patches.changes import UNREAD, Changes, diff_of
from grading.sandbox.bubblewrap import Sandbox
from grading.verifiers.failing_tests import names_of_tests
from grading.verifiers.syntax import RUST_FOR_TESTS


def changes_of_patch(
    patch: Path,
    project: Project,
    sandbox: Sandbox,
    evidence: Evidence,
    log: Callable[[str], None],
    dropped: list[str] | None = None,
) -> Changes:
    text = patch.read_bytes().decode(errors="replace")
    evidence.save(PATCH, "diff", "The submitted patch", text, safe_for_submitter=True)
    try:
        changes = apply_patch(patch, project.starting, sandbox, log, dropped)
    except PatchFailed:
        if not project.after_setup:
            raise
        log("Trying the files as the task's setup leaves them.")
        as_set_up = {**project.starting, **project.after_setup}
        changes = apply_patch(patch, as_set_up, sandbox, log, dropped)
    log("The patch applied.")
    return changes


def changes_of_folder(
    app: Path, starting: Mapping[str, Path], digests: Mapping[str, str], evidence: Evidence
) -> Changes:
    try:
        files = read_tree(app, links=True)
    except InvalidInput as refusal:
        raise BuildFailed(f"The project's files cannot be used. {refusal}") from None
    changes: Changes = dict.fromkeys(digests.keys() - files.keys())
    changes |= changed_files(files, starting, digests)
    diff = diff_of(dict(sorted(changes.items())), starting)
    diff = diff or "No file differs from the starting project.\n"
    evidence.save(PATCH, "diff", "Changes from the starting project", diff, safe_for_submitter=True)
    return changes


def changed_files(
    files: Mapping[str, Path], starting: Mapping[str, Path], digests: Mapping[str, str]
) -> Changes:
    return {p: new for p, new in files.items() if _differs(starting.get(p), digests.get(p), new)}


def _differs(old: Path | None, digest: str | None, new: Path) -> bool:
    if old and (old.is_symlink() or new.is_symlink()):
        return not (old.is_symlink() and new.is_symlink() and entry_of(old) == entry_of(new))
    # Many ways of copying a folder lose modes, so only a mode that is gained is a change.
    gains_mode = old and old.is_file() and mode_of(new) > mode_of(old)
    return not old or bool(gains_mode) or digest != sha256_of(new)


def changes_of_layer(layer: Path, project: Project, evidence: Evidence) -> Changes:
    try:
        changes = project.changes_of_layer(layer)
    except InvalidInput as refusal:
        raise BuildFailed(f"The layer cannot be used. {refusal}") from None
    read = {path: new for path, new in sorted(changes.items()) if path != LAYER and new != UNREAD}
    unread = sorted(path for path, new in changes.items() if new == UNREAD)
    diff = diff_of(read, project.starting) + "".join(f"Changed: {path}\n" for path in unread)
    evidence.save(PATCH, "diff", "Changes from the starting project", diff, safe_for_submitter=True)
    return changes


# Below the top, "test" and "testing" are often source, such as django/test/.
_TEST_FOLDER = re.compile(r"(?:test|testing|(?:.*?/)??(?:tests|__tests__|testdata|src/test))/")
_TEST_FILE = re.compile(r"(?:^|/)(?:unit|run)?[Tt]est[^/]*$|(?:[._-](?:tests?|spec)|Tests?)\.\w+$")
_SURELY_A_TEST = re.compile(r"(?:^|/)test_[^/]*$|[._](?:test|spec)\.\w+$")
# Bytecode can stand in for a test's source, and a snapshot is what a test expects.
_ALWAYS_DROPPED = ("*.pyc", "*.snap", "*-snapshots/*")
# Whatever may configure a runner, or be loaded by one.
_SETTINGS = re.compile(
    r"(?:^|/)(?:conftest\.py|\w+customize\.py|package\.json|\.\w+rc(?:\.\w+)?|[\w.]+\.config\.\w+)$"
    r"|\.(?:ini|cfg|toml|pth)$|\.(?:dist|egg)-info/"
)
_TOP_MODULE = re.compile(r"(\w+)(?:/.*)?\.(?:py|so|[\w-]+\.so)")
_PYTHON_TEST = re.compile(rb"def (test\w*)")
_TODO = re.compile(rb"""\b(?:test|it)\.todo\(\s*(["'`])(.+?)\1""")


class SuiteFiles:
    """What is dropped never depends on the hidden files, since a submitter sees it."""

    def __init__(
        self, tests: Suite, starting: Mapping[str, Path], hidden: Mapping[str, Path]
    ) -> None:
        self._tests, self._starting, self._hidden = tests, starting, hidden
        self._listed = " ".join(tests.listed).replace("/", ".")
        self._words = set(re.findall(r"\w+", self._listed))
        self._in_command = {w.removeprefix("./") for w in re.findall(r"[\w./-]+", tests.command)}
        self._editable, self._protected = _any_of(tests.editable), _any_of(tests.protected)

    def restored(self, changes: Changes, reference: Collection[str]) -> list[str]:
        """A helper or a fixture that the `reference` changes is part of the fix."""
        usual = _any_of(_ALWAYS_DROPPED)

        def is_restored(path: str) -> bool:
            if self._editable.match(path):
                return False
            # A link in a folder's place would stand in for the tests below it.
            if any(map(is_restored, self._files_below.get(path, ()))):
                return True
            if self._protected.match(path) or self._holds_listed_tests(path):
                return True
            folder = _TEST_FOLDER.match(path)
            in_tests = folder and folder[0] in self._folders and not path.endswith("/conftest.py")
            is_of_tests = in_tests or usual.match(path) or self._serves_tests(path)
            return bool(is_of_tests) and path not in reference

        return sorted(filter(is_restored, changes))

    def is_source(self, path: str) -> bool:
        """Whether changes to it are kept, but for those to any tests inside it."""
        if path in self._hidden or self._editable.match(path) or self._protected.match(path):
            return False
        return not _is_named_as_test(path) or self._has_test_module(path)

    def suspects(self, changes: Changes, modules: Collection[str]) -> Iterator[set[str]]:
        """What to go without if the tests are disturbed: new tests, and then settings too."""
        new_tests = {
            path
            for path in changes
            if path not in self._starting and not self._editable.match(path)
            if _is_named_as_test(path) and names_of_tests(path, content_of(changes[path]))
        }
        if new_tests:
            yield new_tests
        if settings := self.settings(changes, modules):
            yield new_tests | settings

    def settings(self, changes: Changes, modules: Collection[str]) -> set[str]:
        """The changes that a runner may load.

        `modules` are the environment's. A new one of the same name would be imported instead.
        """
        own = {match[1] for path in self._starting if (match := _TOP_MODULE.fullmatch(path))}
        shadowed = {*modules} - own
        return {
            path
            for path in changes
            if not self._editable.match(path)
            if _SETTINGS.search(path)
            or ((top := _TOP_MODULE.fullmatch(path)) and top[1] in shadowed)
        }

    @cached_property
    def titles(self) -> dict[str, set[str]]:
        """The task's own files that may hold listed tests, with the names of their tests."""
        titles = {p: names_of_tests(p, content_of(file)) for p, file in self._hidden.items()}
        elsewhere = self._words.difference(*titles.values())
        for path in self._starting.keys() - self._hidden.keys() - {*self._tests.removed}:
            # Any Rust file may have tests. Those in source are `InlineTests`.
            is_rust = path.endswith(".rs")
            if not self.is_source(path) if is_rust else self._may_hold(path, elsewhere):
                titles[path] = names_of_tests(path, content_of(self._starting[path]))
        return {path: names for path, names in titles.items() if names}

    def content(self, path: str, changes: Changes) -> bytes:
        """A file of `titles`, as the tests find it."""
        file = self._hidden.get(path) or changes.get(path, UNREAD)
        return content_of(self._starting.get(path) if file == UNREAD else file)

    @cached_property
    def todos(self) -> set[str]:
        files = {**self._starting, **self._hidden}
        scripts = (p for p in files if _is_named_as_test(p) and re.search(r"\.[cm]?[jt]sx?$", p))
        found = (todo[2] for path in scripts for todo in _TODO.finditer(content_of(files[path])))
        return {title.decode(errors="replace") for title in found}

    @cached_property
    def _files_below(self) -> dict[str, list[str]]:
        below = defaultdict(list)
        for path in self._starting:
            for folder in parents(path):
                below[folder].append(path)
        return below

    @cached_property
    def _folders(self) -> set[str]:
        folders = (_TEST_FOLDER.match(path) for path in self._starting)
        return {
            folder[0]
            for folder in folders
            # A package may be called testing, and hold no test.
            if folder and (folder[0] != "testing/" or _TEST_FILE.search(folder.string))
        }

    def _holds_listed_tests(self, path: str) -> bool:
        if path not in self._starting or not self._may_hold(path, self._words):
            return False
        has_tests = names_of_tests(path, content_of(self._starting[path]))
        return bool(has_tests) and not self._has_test_module(path)

    def _has_test_module(self, path: str) -> bool:
        """Rust source may be named like a test, and then sets its own tests apart."""
        is_rust = path.endswith(".rs") and not _TEST_FOLDER.match(path)
        return is_rust and bool(RUST_FOR_TESTS.search(content_of(self._starting.get(path))))

    def _serves_tests(self, path: str) -> bool:
        """Whether it is a test's script, helper or data, and not source that is named like one."""
        is_named = (_TEST_FILE if path in self._in_command else _SURELY_A_TEST).search(path)
        if not is_named or path not in self._starting:
            return False
        name = PurePosixPath(path)
        # Go imports folders, and tells tests from source by this ending alone.
        if name.suffix == ".go":
            return name.stem.endswith("_test")
        imports = re.compile(rf"\b(import|from|require|mod)\b.*\b{re.escape(name.stem)}\b".encode())
        return not any(
            imports.search(content_of(file))
            for other, file in self._starting.items()
            if other.endswith(name.suffix) and not _is_named_as_test(other)
        )

    def _may_hold(self, path: str, words: set[str]) -> bool:
        if not path.endswith(".py"):
            return _is_named_as_test(path)
        # Any Python file may have a function whose name starts with "test".
        module = ".".join(path.removesuffix(".py").split("/")[-2:])
        is_listed = module in self._listed and re.search(rf"\b{re.escape(module)}\b", self._listed)
        is_named = bool(is_listed or path in self._in_command)
        if not (is_named or _is_named_as_test(path)):
            return False
        defined = {name.decode() for name in _PYTHON_TEST.findall(content_of(self._starting[path]))}
        names_no_test = self._tests.unit == "file" and is_named
        return bool(defined & words) or names_no_test or (is_named and _is_named_as_test(path))


def content_of(file: Path | None) -> bytes:
    return file.read_bytes() if file and is_plain_file(file) else b""


def title_of(result: CaseResult, titles: Iterable[str]) -> str:
    """The longest of a source's titles that a runner would report so. Empty if there is none."""
    # Runners put a test's groups before its title, and its parameters or its class after it.
    names = {result.name, re.sub(r"(\[.*\]| ?\(.*\)\S*)$", "", result.name, flags=re.DOTALL)}
    matching = (
        title
        for title in titles
        for name in names
        if name.endswith(title) and not re.search(r"\w$", name.removesuffix(title))
    )
    return max(matching, key=len, default="")


def _is_named_as_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path) or _TEST_FOLDER.match(path))


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")
