"""Write a folder whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fullpass_formats.problems import InvalidInput


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A scratch folder that becomes `out` on success. A partial export would look complete."""
    place = out.resolve()
    try:
        if place.exists() and (not place.is_dir() or any(place.iterdir())):
            message = "There is something here already. Give a new or empty folder."
            raise InvalidInput.because("unwritable", message, str(out))
        place.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".fullpass-", dir=place.parent) as scratch:
            (draft := Path(scratch, "draft")).mkdir()
            yield draft
            draft.replace(place)
    except OSError as error:
        message = f"Nothing was written: {error}."
        raise InvalidInput.because("unwritable", message, str(out)) from error
