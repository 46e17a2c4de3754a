"""The values of a `.env` are masked, though no diff shows the file."""

import subprocess

import pytest
from django.urls import reverse

from fullpass.operations.cleaning import clean
from fullpass_formats.files.layers import join_steps
from fullpass_formats.limits import MIB
from leaderboard import blobs
from leaderboard.models import UnusedFile
from leaderboard.results import environment_files, evidence
from tests import containers
from tests.planted_secrets import BARE, DOT_ENV, KEY, new_file, timelines_for_all


def as_layer(folder, files):
    return {"layer": blobs.put_file(containers.write_layer(folder / "a.tar.gz", files))}


def as_tree(files):
    return {"tree": blobs.put_tree({path: blobs.put_bytes(data) for path, data in files.items()})}


def in_a_generated_folder(folder):
    return as_layer(folder, {"/app/node_modules/db/.env": DOT_ENV})


def after_many_files(folder):
    return as_layer(folder, {f"/app/{n}": "" for n in range(1001)} | {"/root/.env": DOT_ENV})


def in_an_earlier_step(folder):
    steps = {"1.tar.gz": {"/app/.env": DOT_ENV}, "2.tar.gz": {"/app/a.py": ""}}
    layers = [containers.write_layer(folder / name, files) for name, files in steps.items()]
    join_steps(layers, folder / "both")
    return {"layer": blobs.put_file(folder / "both")}


def in_a_large_file(folder):
    return as_tree({".env": b"# Padding\n" * 50_000 + DOT_ENV.encode()})


def among_many_others(folder):
    return as_tree({f"{n}/.env": b"N=%d" % n for n in range(21)} | {"z/.env": DOT_ENV.encode()})


def beside_a_texture(folder):
    return as_tree({"sky.env": b"\x86\x16" + bytes(2 * MIB), "z.env": DOT_ENV.encode("utf-16")})


def late_in_a_patch(folder):
    patch = new_file("a.txt", "." * MIB) + new_file(".env", DOT_ENV)
    return {"patch": blobs.put_bytes(patch.encode())}


def in_a_binary_patch(folder):
    (folder / ".env").write_text(DOT_ENV, "utf-16")
    command = ["git", "diff", "--no-index", "--binary", "/dev/null", ".env"]
    patch = subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout
    return {"patch": blobs.put_bytes(patch)}


@pytest.mark.parametrize(
    "hand_in",
    [
        *(in_a_generated_folder, after_many_files, in_an_earlier_step),
        *(in_a_large_file, among_many_others, beside_a_texture),
        *(late_in_a_patch, in_a_binary_patch),
    ],
)
def test_an_environment_file_that_the_diff_leaves_out_is_masked(unseen, client, tmp_path, hand_in):
    unseen.solutions.update(**hand_in(tmp_path))
    for page in timelines_for_all(unseen, client):
        assert "Use [masked] or [masked]" in page
        assert "Cannot sign in with [masked]" in page


@pytest.mark.parametrize(
    "hand_in",
    [
        lambda: {"layer": blobs.put_bytes(b"This is no tar file.")},
        lambda: as_tree({".env": b"#" * MIB + b"\n" + DOT_ENV.encode()}),
        lambda: {"patch": blobs.put_bytes(new_file(".env", f"A={'.' * MIB}\n{DOT_ENV}").encode())},
    ],
    ids=["layer", "tree", "patch"],
)
def test_all_is_masked_where_the_secrets_cannot_be_read(unseen, maintainer, client_of, hand_in):
    unseen.solutions.update(**hand_in())
    for viewer in (None, maintainer):
        for page in timelines_for_all(unseen, client_of(viewer)):
            assert BARE not in page
            assert "masked whole" in page
    assert BARE in timelines_for_all(unseen, client_of(unseen.owner))[0]


def test_the_tasks_own_environment_file_is_no_secret(unseen):
    handed_in = as_tree({".env": DOT_ENV.encode()})
    unseen.solutions.update(**handed_in)
    unseen.version.tasks.update(**as_tree({"project/.env": DOT_ENV.encode()}))
    assert evidence.mask_of(unseen.assessment.results.get(task__key="a"))(BARE) == BARE


def test_a_layer_is_read_once_and_its_extract_goes_with_it(unseen, tmp_path, monkeypatch):
    unseen.solutions.update(**(handed_in := in_a_generated_folder(tmp_path)))
    extract = UnusedFile.objects.filter(name__endswith=blobs.EXTRACT_ENDING)
    environment_files.of_layer(handed_in["layer"])
    monkeypatch.delattr(environment_files, "read_layer")
    assert BARE in environment_files.of_layer(handed_in["layer"])
    clean()
    assert not extract.filter(name__contains=handed_in["layer"]).exists()
    unseen.solutions.update(layer="")
    clean()
    assert extract.filter(name__contains=handed_in["layer"]).exists()


@pytest.mark.parametrize(
    ("text", "status"), [(KEY, 404), (BARE, 404), ("Port 3000", 200)], ids="abc"
)
def test_a_screenshot_is_left_out_whatever_the_diff_shows(unseen, client, text, status):
    unseen.solutions.update(**as_tree({".env": DOT_ENV.encode()} if text != KEY else {}))
    results = unseen.assessment.results.filter(task__key="a")
    files = blobs.read_tree(results.get().evidence) | {"files/text": blobs.put_bytes(text.encode())}
    results.update(evidence=blobs.put_tree(files))
    url = reverse("evidence", args=[unseen.assessment_id, "a", "after"])
    assert client.get(url).status_code == status
