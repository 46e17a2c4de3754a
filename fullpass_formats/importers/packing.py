"""Pack the files that an import reads, and no others, to send them to a site."""

import zipfile
from pathlib import Path

from fullpass_formats.importers.harbor import Trial
from fullpass_formats.importers.recognition import recognise
from fullpass_formats.importers.sources import sources_in
from fullpass_formats.limits import DEFAULT_LIMITS
from fullpass_formats.problems import Problem


def pack_results(path: Path, destination: Path) -> list[Problem]:
    """Write a zip. Returns warnings about files that were passed over."""
    with sources_in(path, DEFAULT_LIMITS) as sources:
        found = recognise(sources)
        files: dict[str, Path | str] = {}
        for source, content in found.documents:
            files[source.name] = source.path
            if isinstance(content, Trial):
                # The whole file has the agent's configuration, which can hold keys.
                files[source.name] = content.result.model_dump_json()
                if content.tests:
                    files[content.tests.name] = content.tests.path
        if found.metadata:
            files[found.metadata.name] = found.metadata.path
        with zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, file in files.items():
                archive.writestr(name, file if isinstance(file, str) else file.read_bytes())
    return found.warnings
