import random
import tarfile
import tracemalloc

import pytest

from fullpass_formats.files.layers import check_layer, earlier_steps, join_steps, read_layer
from fullpass_formats.limits import MIB, Limits
from fullpass_formats.problems import InvalidInput
from tests.harbor_runs import COMPRESSORS, layer

each_ending = pytest.mark.parametrize("ending", COMPRESSORS)
NOISE = {"a": random.Random(0).randbytes(4096), "b": b"tail"}


def saved(tmp_path, data):
    (file := tmp_path / "t.layer.tar").write_bytes(data)
    return file


def refusal(tmp_path, data, **limits):
    with pytest.raises(InvalidInput) as caught:
        check_layer(saved(tmp_path, data), limits=Limits(**limits))
    [problem] = caught.value.problems
    assert problem.path == "t.layer.tar"
    return problem.code


@each_ending
def test_files_links_and_deletions_are_read_whatever_the_name_says(tmp_path, ending):
    files = {
        "./": {"type": tarfile.DIRTYPE},
        "./app/x": b"data",
        "/bin/python": {"type": tarfile.SYMTYPE, "linkname": "../usr/bin/python3"},
        "etc/.wh.motd": b"",
        "var/cache/.wh..wh..opq": b"",
        "dev/disk": {"type": tarfile.BLKTYPE},
    }
    found = [
        (entry.path, entry.content.read() if entry.content else entry.header and entry.header.type)
        for entry in read_layer(saved(tmp_path, layer(files, ending)))
    ]
    assert found == [
        ("/app/x", b"data"),
        ("/bin/python", tarfile.SYMTYPE),
        ("/etc/motd", None),
        ("/var/cache/", None),
    ]


@each_ending
def test_a_layer_may_change_nothing(tmp_path, ending):
    assert not list(read_layer(saved(tmp_path, layer({}, ending))))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"<html>Not found</html>",
        layer(NOISE)[:1000],
        layer(NOISE)[: 512 + 4096],
        layer(NOISE)[:4700] + b"damage" + layer(NOISE)[4706:],
        layer(NOISE) * 2,
        layer(NOISE, ".gz")[:-4],
        layer(NOISE, ".gz")[:-8] + bytes(8),
        layer(NOISE, ".zst")[:-4],
    ],
    ids=lambda data: str(len(data)),
)
def test_damage_is_named(tmp_path, data):
    assert refusal(tmp_path, data) == "damaged_layer"


@pytest.mark.parametrize(
    ("code", "files", "limits"),
    [
        ("escaping_path", {"../x": b""}, {}),
        ("escaping_path", {"x": {"type": tarfile.LNKTYPE, "linkname": "../../y"}}, {}),
        ("name_too_long", {"x" * 300: b""}, {}),
        ("too_many_entries", NOISE, {"entries": 1}),
        ("unpacked_too_large", NOISE, {"unpacked_bytes": 4099}),
    ],
)
def test_refusals(tmp_path, code, files, limits):
    assert refusal(tmp_path, layer(files), **limits) == code


def test_a_huge_file_is_refused_by_its_header_alone(tmp_path):
    header = tarfile.TarInfo("bomb")
    header.size = 2**40
    assert refusal(tmp_path, header.tobuf()) == "unpacked_too_large"


@each_ending
def test_memory_stays_flat(tmp_path, ending):
    many = {f"f{number}": b"" for number in range(5000)}
    file = saved(tmp_path, layer({"big": bytes(16 * MIB), **many}, ending))
    tracemalloc.start()
    check_layer(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * MIB


def test_a_layer_carries_those_of_its_earlier_steps(tmp_path):
    steps = [tmp_path / f"{number}.gz" for number in range(11)]
    for step in steps:
        step.write_bytes(layer({"note": step.stem.encode()}, ".gz"))
    join_steps(steps, joined := tmp_path / "t.layer.tar.gz")
    found = [*earlier_steps(joined, tmp_path), joined]
    notes = [e.content.read() for each in found for e in read_layer(each) if e.path == "/note"]
    assert notes == [step.stem.encode() for step in steps]


@pytest.mark.parametrize(
    ("steps", "code"),
    [
        ({"1.layer.tar": layer()[:600]}, "damaged_layer"),
        ({"2.layer.tar": layer()}, "damaged_layer"),
        ({"1.layer.tar": layer(), "1.layer.tar.gz": layer()}, "damaged_layer"),
        ({"1.layer.tar": layer({"../a": b""})}, "escaping_path"),
        (
            {f"{n}.layer.tar": layer({"a": bytes(MIB)}, ".gz") for n in "12"},
            "unpacked_too_large",
        ),
    ],
)
def test_the_layers_of_steps_are_checked_too(tmp_path, steps, code):
    file = saved(tmp_path, layer({f"logs/steps/{name}": data for name, data in steps.items()}))
    with pytest.raises(InvalidInput) as caught:
        check_layer(file, limits=Limits(unpacked_bytes=2 * MIB))
    assert caught.value.problems[0].code == code
