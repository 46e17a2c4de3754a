"""Images are made once, known by digest, shared through a registry, and evicted."""

import uuid
from dataclasses import replace

import pytest

from grading.environments.containers.client import connected
from grading.environments.containers.images import Images, ImageSource
from grading.faults import EngineUnavailable, EnvironmentFailed
from grading.settings.containers import ContainerOptions
from tests.containers import RIGHT, image, write_files
from tests.services import Podman, Registry, free_port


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


def test_an_image_is_built_again_when_the_tag_of_its_base_moves(api, options, tmp_path):
    base, source = f"localhost/base-{uuid.uuid4().hex}", new_source(tmp_path)
    (source.context / "Dockerfile").write_text(f"FROM {base} AS a\nFROM a\nCOPY mark /\n")
    api.tag(image(), base)
    first = Images(api, options).get(source)
    api.tag(Images(api, options).get(new_source(tmp_path)), base)
    assert not Images(api, options).find(source)
    second = Images(api, options).get(source)
    assert second != first
    api.remove_image(base)
    assert Images(api, options).find(source) == second


def test_a_build_that_another_disturbed_is_tried_again(api, options, tmp_path, monkeypatch):
    error = "checking if cached image exists from a previous build: layer not known\n"
    builds = iter([lambda *given, **named: [{"error": error}], api.build])
    monkeypatch.setattr(api, "build", lambda *given, **named: next(builds)(*given, **named))
    assert Images(api, options).get(new_source(tmp_path)).startswith("sha256:")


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


@pytest.fixture
def registry():
    with Registry() as registry, Podman(registry) as engine:
        yield registry.repository, engine.url


def test_a_worker_pulls_what_another_has_built(registry, options, tmp_path, monkeypatch):
    repository, address = registry
    # Only its one file is pushed, which is quick.
    source = new_source(tmp_path)
    (source.context / "Dockerfile").write_text("FROM scratch\nCOPY mark /\n")
    monkeypatch.setenv("DOCKER_HOST", address)
    shared, said = replace(options, image_repository=repository), []
    with connected() as api:
        built = Images(api, shared).get(source)
        api.remove_image(built, force=True)
        assert Images(api, shared, said.append).get(source) == built
    assert [line.split()[0] for line in said] == ["Pulling"]


def test_a_task_is_graded_by_an_engine_at_another_address(registry, grader, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", registry[1])
    assert grader.files({"sums.py": RIGHT}).rewards == {"reward": 1}
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{free_port()}")
    with pytest.raises(EngineUnavailable):
        grader.files({"sums.py": RIGHT})
