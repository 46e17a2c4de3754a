"""Images are made once, known by digest, and evicted."""

import uuid
from dataclasses import replace

import pytest

from grading.environments.containers.client import connected
from grading.environments.containers.images import Images, ImageSource
from grading.faults import EnvironmentFailed
from grading.settings.containers import ContainerOptions
from tests.containers import image, write_files
from tests.services import free_port


@pytest.fixture
def api():
    with connected() as api:
        yield api


@pytest.fixture
def options(tmp_path):
    return ContainerOptions(records=str(tmp_path / "records"))


def new_source(tmp_path):
    name = uuid.uuid4().hex
    files = {"Dockerfile": f"FROM {image()}\nCOPY mark /\n", "mark": name}
    return ImageSource(context=write_files(tmp_path / name, files))


def test_an_image_is_built_once_and_again_when_its_files_change(api, options, tmp_path):
    source, said = new_source(tmp_path), []
    first = Images(api, options).get(source)
    assert Images(api, options, said.append).get(source) == first
    assert said == []
    (source.context / "mark").write_text(uuid.uuid4().hex)
    assert Images(api, options, said.append).get(source) != first
    assert any("COPY mark" in line for line in said)


def test_the_least_recently_used_is_evicted_and_never_somebody_elses(api, options, tmp_path):
    old, new, tight = (
        new_source(tmp_path),
        new_source(tmp_path),
        replace(options, image_cache_mib=1),
    )
    Images(api, tight).get(ImageSource(image()))
    Images(api, tight).get(old)
    (images := Images(api, tight)).get(new)
    assert not images.find(old)
    assert images.find(new)
    assert images.find(ImageSource(image()))


def test_an_image_that_is_nowhere_is_named(api, options):
    name = f"localhost:{free_port()}/absent:1"
    with pytest.raises(EnvironmentFailed, match="could not be pulled") as raised:
        Images(api, options).get(ImageSource(name))
    assert "absent" in raised.value.detail
