"""Give each build its own node_modules, installed once for all who ask for the same."""

import platform
from collections.abc import Callable
from pathlib import Path

from grading.build.install import Installer
from grading.build.manifest import Json
from grading.build.node import Node
from grading.cache import key_of
from grading.environments.store import Store
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox

# A range can come to mean a newer version, also under a lock file that lags behind package.json.
MAX_AGE_SECONDS = 24 * 3600
_LOG = "install.log"


class Dependencies:
    def __init__(self, sandbox: Sandbox, node: Node, options: GradingOptions) -> None:
        self._sandbox, self._node, self._options = sandbox, node, options

    def provide(self, files: dict[str, Json], log: Callable[[str], None]) -> Path:
        """A node_modules for the manifest and lock file in `files`, which is the caller's alone."""
        options = self._options
        system = [platform.machine(), platform.libc_ver(), options.sandbox]
        key = key_of("dependencies", files, options.npm_registry, self._node.versions(), system)
        lines: list[str] = []

        def install() -> Path:
            # With an empty npm cache, so that what others will get owes nothing to another install.
            installer = Installer(self._sandbox, self._node, options)
            try:
                folder = installer.install(files, lines.append).parent
            finally:
                log("\n".join(lines))
            with (folder / _LOG).open("x", encoding="utf-8") as kept:
                kept.write("\n".join(lines))
            return folder

        with Store(self._sandbox, options) as store:
            folder = store.copy_of(key, install, MAX_AGE_SECONDS)
        if not lines:
            self._sandbox.hand_over(folder)
            log("These dependencies were installed earlier, as follows.")
            log((folder / _LOG).read_text(encoding="utf-8"))
        return folder / "node_modules"
