"""What a built environment adds to the sandbox in which a task's commands run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Runtime:
    readable: tuple[Path, ...] = ()
    # Folders of programs, which go before the system's on PATH.
    programs: tuple[Path, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    # The top-level modules that it provides, which a submission may not shadow.
    modules: frozenset[str] = frozenset()
    # Each is given a folder that lies over the project, to add files such as node_modules.
    additions: tuple[Callable[[Path], None], ...] = ()
    # The Node that it brings. No program that a package installed is run outside a sandbox.
    node: Path | None = None

    def __add__(self, other: "Runtime") -> "Runtime":
        return Runtime(
            self.readable + other.readable,
            self.programs + other.programs,
            {**self.variables, **other.variables},
            self.modules | other.modules,
            self.additions + other.additions,
            self.node or other.node,
        )
