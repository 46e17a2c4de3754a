"""Write each of Aider's exercises as a Harbor task, in the image of its language."""

import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from authoring.convert.converter import HarborConverter, LeftOut, Request, write_harbor_task
from fullpass_formats.problems import InvalidInput
from fullpass_formats.schemas import Document, validated
from fullpass_formats.text_files import read_json, read_text

_HERE = Path(__file__).parent
_CONFIG = ".meta/config.json"
_DOCS = ("introduction.md", "instructions.md", "instructions.append.md")
# Aider's own limit on an exercise's tests.
_TEST_SECONDS = 180
_ADDENDUM = """\
## What to hand in

Do this by editing {files} in {workdir}. Hidden tests call the functions and classes there by \
their present names, so keep those. Use the standard library and what the project already depends \
on: there is no network.
"""
_TEST_SCRIPT = """\
#!/bin/bash
# Only the benchmark's tests count, and they are built by its own build files.
mkdir -p /logs/verifier
echo 0 > /logs/verifier/reward.txt
cd {workdir} || exit
rm -rf {tests}
cp -r --remove-destination /tests/project/. .
bash -e -o pipefail /tests/run.sh && echo 1 > /logs/verifier/reward.txt
"""
_CAVEATS = [
    "Aider's leaderboard allows a second try after the tests' output, and no commands. Here an "
    "agent has one try and a shell, so the two boards' figures do not compare.",
    "The exercises, tests and solutions are public, and may be in a model's training data.",
]


@dataclass(frozen=True)
class _Language:
    """Its folder beside this file has the Dockerfile, and the script that runs the tests."""

    # Globs of the files and folders that hold tests. Exercism's lists leave some out.
    tests: tuple[str, ...]
    # Aider lets no model edit these, so they are put back with the tests.
    build_files: tuple[str, ...] = ()
    # What the Dockerfile is given of every exercise, as shared/N/. Equal sets are given once.
    shared: tuple[str, ...] = ()
    # The pattern and replacement by which Aider switches skipped tests on.
    unskip: tuple[str, str] | None = None


_LANGUAGES = {
    "cpp": _Language(("*_test.cpp",), ("CMakeLists.txt",), shared=("test",)),
    "go": _Language(("*_test.go",), ("go.mod",)),
    "java": _Language(
        ("src/test",), ("build.gradle",), ("build.gradle",), (r"@Disabled\([^)]*\)\s*\n", "")
    ),
    "javascript": _Language(
        ("*.spec.js",), ("package.json", "babel.config.js"), unskip=(r"\bxtest\(", "test(")
    ),
    "python": _Language(("*_test.py", "test_*.py")),
    "rust": _Language(("tests",)),
}
# Hints and other people's solutions are in folders whose names start with a dot. Gradle's wrapper
# would download a Gradle.
_NOT_PROJECT = (".*", "gradle", "gradlew*")


class _Files(Document):
    solution: list[str]
    example: list[str]


class _Config(Document):
    files: _Files


class AiderPolyglot(HarborConverter):
    def __init__(self, exercises: Iterable[Path]) -> None:
        self._exercises = {f"{_language_of(each)}-{each.name}": each for each in exercises}
        self.task_ids = sorted(self._exercises)
        self.settings = {"name": "Aider polyglot", "criteria": "public", "caveats": _CAVEATS}

    def write_case(self, task_id: str, case: Path) -> None:
        try:
            _write_task(self._exercises[task_id], case)
        except (InvalidInput, OSError) as error:
            raise LeftOut(f"Its files cannot be read. {error}") from None


def open_aider(request: Request) -> AiderPolyglot | None:
    exercises = [each for name in _LANGUAGES for each in _exercises_in(request.source / name)]
    return AiderPolyglot(exercises) if exercises else None


def _exercises_in(track: Path) -> list[Path]:
    return sorted(each.parents[1] for each in track.glob(f"exercises/practice/*/{_CONFIG}"))


def _language_of(exercise: Path) -> str:
    return exercise.parents[2].name


def _write_task(exercise: Path, task: Path) -> None:
    name = _language_of(exercise)
    language = _LANGUAGES[name]
    files = validated(_Config, read_json(exercise / _CONFIG), _CONFIG).files
    # CMakeLists.txt names the program and its sources after the folder.
    workdir = f"/app/{exercise.name}"
    scripts = {
        "tests/test.sh": _TEST_SCRIPT.format(workdir=workdir, tests=" ".join(language.tests)),
        "tests/run.sh": read_text(_HERE / name / "run.sh"),
        "solution/solve.sh": f"#!/bin/bash\ncp -r /solution/project/. {workdir}\n",
    }
    config = {
        "metadata": {"language": name},
        "environment": {
            "workdir": workdir,
            "network_mode": "no-network",
            "build_timeout_sec": 1800,
        },
        "verifier": {"timeout_sec": _TEST_SECONDS},
    }
    write_harbor_task(task, _instruction(exercise, files, workdir), config, scripts)
    _write_tests(exercise, language, task / "tests/project")
    for target, source in _reference(exercise, files).items():
        _copy(source, task / "solution/project" / target)
    _write_environment(exercise, task / "environment", workdir)


def _instruction(exercise: Path, files: _Files, workdir: str) -> str:
    docs = [
        read_text(file).strip() for name in _DOCS if (file := exercise / ".docs" / name).exists()
    ]
    edited = ", ".join(f"`{path}`" for path in files.solution if path != "Cargo.toml")
    return "\n\n".join([*docs, _ADDENDUM.format(files=edited, workdir=f"`{workdir}`")])


def _write_environment(exercise: Path, folder: Path, workdir: str) -> None:
    """All but the Dockerfile's last line is the same for a whole language, and so is built once."""
    name = _language_of(exercise)
    language = _LANGUAGES[name]
    hidden = set(_found(exercise, language.tests))
    for file in _found(exercise, ("*",)):
        top = PurePosixPath(file.parts[0])
        if file not in hidden and not any(map(top.match, _NOT_PROJECT)):
            _copy(exercise / file, folder / "project" / file)
    for number, source in enumerate(_with_distinct_shared_files(exercise.parents[2])):
        for file in _found(source, language.shared):
            _copy(source / file, folder / "shared" / str(number) / file)
    recipe = read_text(_HERE / name / "Dockerfile")
    (folder / "Dockerfile").write_text(f"{recipe}COPY project {workdir}\n", encoding="utf-8")


@cache
def _with_distinct_shared_files(track: Path) -> list[Path]:
    patterns = _LANGUAGES[track.name].shared
    by_content = {
        tuple((each / file).read_bytes() for file in _found(each, patterns)): each
        for each in _exercises_in(track)
    }
    return list(by_content.values())


def _write_tests(exercise: Path, language: _Language, folder: Path) -> None:
    if not (tests := _found(exercise, language.tests)):
        raise LeftOut("It has no tests.")
    for file in [*tests, *_found(exercise, language.build_files)]:
        _copy(exercise / file, folder / file)
    if language.unskip:
        for file in tests:
            text = re.sub(*language.unskip, read_text(folder / file))
            (folder / file).write_text(text, encoding="utf-8")


def _reference(exercise: Path, files: _Files) -> dict[Path, Path]:
    """The reference's files, by their places in the project."""
    if (classes := exercise / ".meta/src/reference").is_dir():
        return {"src/main" / file: classes / file for file in _found(classes, ("*",))}
    places = {Path(path).suffix: Path(path) for path in files.solution}
    examples = [exercise / path for path in [*files.example, ".meta/Cargo-example.toml"]]
    known = _found(exercise, ("*",))
    found = {
        places[file.suffix]: file
        for file in examples
        if file.suffix in places and file.relative_to(exercise) in known
    }
    if not found or not all(place in known for place in found):
        raise LeftOut("It has no reference for the files that are to be edited.")
    return found


def _found(folder: Path, patterns: Iterable[str]) -> list[Path]:
    """The files that match, and those in folders that do, relative to `folder`. No links."""
    matches = [match for pattern in patterns for match in folder.glob(pattern)]
    below = [file for top in matches if not top.is_symlink() for file in (top, *top.rglob("*"))]
    return sorted(f.relative_to(folder) for f in below if f.is_file() and not f.is_symlink())


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
