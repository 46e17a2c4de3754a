import pytest

from tests.submissions.launches.offers import OFFER


@pytest.fixture
def configure(settings, tmp_path):
    """Writes the operator's file, and points the site at it."""

    def write(text):
        settings.LAUNCH_CONFIG = str(file := tmp_path / "launches.toml")
        file.write_text(text)

    write(OFFER)
    return write
