"""Run the grader's own Python in a sandbox, for the Python files that come with a benchmark."""

import shutil
import sys
import sysconfig
from pathlib import Path

import grading
from grading.sandbox.bubblewrap import Command, Sandbox, link_or_copy
from grading.sandbox.scratch import reachable

# The machine's own packages stay out of the sandbox, and the rest is large and never imported.
UNUSED_LIBRARY = shutil.ignore_patterns("site-packages", "test", "idlelib", "*.opt-?.pyc", "*.a")


def python_command(
    sandbox: Sandbox, code: str, *arguments: str, with_packages: bool = False
) -> Command:
    """It has the standard library, and `with_packages` adds the installed ones and `grading`.

    No prefix or checkout is shared whole, since the site's data may lie there.
    """
    program, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    readable = [program, library, *filter(Path.is_file, Path(sys.base_prefix).glob("lib*/*.so*"))]
    if sandbox.enabled and not reachable(library) and not sandbox.shows(library):
        copy = sandbox.new_folder() / library.name
        shutil.copytree(library, copy, ignore=UNUSED_LIBRARY, copy_function=link_or_copy)
        sandbox.show_as(library, copy)
    if with_packages:
        ours = Path(grading.__file__).parent
        installed = [p for p in map(Path, sys.path) if p.name.endswith("-packages") and p.is_dir()]
        readable += installed if ours.parent in installed else [*installed, ours]
        code = f"import sys; sys.path += {list(map(str, (ours.parent, *installed)))!r}\n{code}"
    line = [str(program), "-I", "-S", "-B", "-c", code, *arguments]
    return Command(line, sandbox.new_folder(), readable=readable)
