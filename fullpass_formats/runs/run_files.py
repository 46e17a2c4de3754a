"""Make a folder of whatever one file a run came as: an archive, predictions, a patch or a layer."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from fullpass_formats.files.archives import Unpacked, opened, unpack
from fullpass_formats.files.layers import is_layer
from fullpass_formats.files.trees import sha256_of
from fullpass_formats.limits import DEFAULT_LIMITS, Limits
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.predictions import PREDICTIONS_SUFFIXES, as_predictions
from fullpass_formats.runs.submitted_apps import patch_stem

_NOT_A_RUN = (
    "This is not a zip, tar or tar.gz archive, nor a predictions file with an "
    '"instance_id" and a "model_patch" for each task. Pack a run\'s folder as a zip, or give '
    "the predictions those two keys."
)


def unpack_run(
    source: Path,
    destination: Path,
    limits: Limits = DEFAULT_LIMITS,
    on_bad_entry: Callable[[Problem], None] | None = None,
    *,
    exact: bool = False,
) -> Unpacked:
    """`exact` is for a benchmark of Harbor tasks."""
    if is_layer(source.name):
        return _as_only_file(source, destination, source.name)
    try:
        return unpack(
            source, destination, limits, on_bad_entry, links_within=lambda _: True, exact=exact
        )
    except InvalidInput as refusal:
        if refusal.problems[0].code != "not_an_archive":
            raise
    # An upload has lost its name, so predictions are told by their content.
    name = source.name if source.suffix.lower() in PREDICTIONS_SUFFIXES else "predictions.json"
    if patch_stem(source.name):
        name = source.name
    elif not as_predictions(source, name, limits):
        raise InvalidInput.because("not_an_archive", _NOT_A_RUN)
    return _as_only_file(source, destination, name)


def _as_only_file(source: Path, destination: Path, name: str) -> Unpacked:
    destination.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination / name)
    return Unpacked({name: sha256_of(destination / name)}, [])


def opened_run(
    path: Path,
    limits: Limits = DEFAULT_LIMITS,
    on_warning: Callable[[Problem], None] | None = None,
    on_bad_entry: Callable[[Problem], None] | None = None,
    *,
    exact: bool = False,
) -> AbstractContextManager[Path]:
    return opened(path, limits, on_warning, on_bad_entry, partial(unpack_run, exact=exact))
