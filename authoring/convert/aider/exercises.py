"""Write each of Aider's exercises as a Harbor task, in the image of its language."""

import gzip
import re
import tarfile
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from io import BytesIO
from pathlib import Path

from authoring.convert.converter import HarborConverter, LeftOut, Request, write_harbor_task
from fullpass_formats.problems import InvalidInput
from fullpass_formats.schemas import Document, validated
from fullpass_formats.text_files import read_json, read_text

_HERE = Path(__file__).parent
_APPS = "/app"
_CONFIG = ".meta/config.json"
_DOCS = ("introduction.md", "instructions.md", "instructions.append.md")
# Aider's own limit on an exercise's tests.
_TEST_SECONDS = 180
# These ask for tidier code or for tests, and their starting projects pass as they are.
_PASS_UNTOUCHED = frozenset(
    {
        "go-counter",
        "go-ledger",
        "go-markdown",
        "java-ledger",
        "java-tree-building",
        "javascript-ledger",
    }
)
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
        self._environment = cache(_environment)
        self.task_ids = sorted(self._exercises)
        self.settings = {"name": "Aider polyglot", "criteria": "public", "caveats": _CAVEATS}

    def write_case(self, task_id: str, case: Path) -> None:
        if task_id in _PASS_UNTOUCHED:
            raise LeftOut("Its untouched project passes its tests.")
        exercise = self._exercises[task_id]
        try:
            _write_task(exercise, case)
            for path, content in self._environment(exercise.parents[2]).items():
                _write(case / "environment" / path, content)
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
    workdir = f"{_APPS}/{exercise.name}"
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
        _write(task / "solution/project" / target, source.read_bytes())


def _instruction(exercise: Path, files: _Files, workdir: str) -> str:
    docs = [
        read_text(file).strip() for name in _DOCS if (file := exercise / ".docs" / name).exists()
    ]
    edited = ", ".join(f"`{path}`" for path in files.solution if path != "Cargo.toml")
    return "\n\n".join([*docs, _ADDENDUM.format(files=edited, workdir=f"`{workdir}`")])


def _environment(track: Path) -> dict[str, bytes]:
    """The same files for every exercise of a language, so that one image serves them all."""
    language, exercises = _LANGUAGES[track.name], _exercises_in(track)
    recipe = f"{read_text(_HERE / track.name / 'Dockerfile')}ADD projects.tar.gz {_APPS}/\n"
    shared = dict.fromkeys(
        tuple((file, (each / file).read_bytes()) for file in _found(each, language.shared))
        for each in exercises
    )
    return {
        "Dockerfile": recipe.encode(),
        "projects.tar.gz": _starting_projects(exercises, language),
        **{f"shared/{n}/{file}": text for n, files in enumerate(shared) for file, text in files},
    }


def _starting_projects(exercises: Iterable[Path], language: _Language) -> bytes:
    """It holds no times, so converting again gives the same tasks."""
    first_copies: dict[tuple[Path, bytes], str] = {}
    with tarfile.open(fileobj=(packed := BytesIO()), mode="w") as archive:
        for exercise in exercises:
            hidden = set(_found(exercise, language.tests))
            for file in _found(exercise, ("*",)):
                if file in hidden or any(fnmatch(file.parts[0], each) for each in _NOT_PROJECT):
                    continue
                header = tarfile.TarInfo(f"{exercise.name}/{file}")
                content = (exercise / file).read_bytes()
                # Every C++ exercise has the same large header.
                if (first := first_copies.setdefault((file, content), header.name)) != header.name:
                    header.type, header.linkname = tarfile.LNKTYPE, first
                else:
                    header.size = len(content)
                archive.addfile(header, BytesIO(content))
    return gzip.compress(packed.getvalue(), mtime=0)


def _write_tests(exercise: Path, language: _Language, folder: Path) -> None:
    if not (tests := _found(exercise, language.tests)):
        raise LeftOut("It has no tests.")
    for file in [*tests, *_found(exercise, language.build_files)]:
        _write(folder / file, (exercise / file).read_bytes())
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


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
