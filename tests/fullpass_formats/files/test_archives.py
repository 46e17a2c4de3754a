import errno
import gzip
import hashlib
import io
import random
import stat
import struct
import tarfile
import tempfile
import tracemalloc
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fullpass_formats.files.archives import Limits, opened, unpack
from fullpass_formats.problems import InvalidInput

pytestmark = pytest.mark.filterwarnings("ignore:Duplicate name")
PIPE = object()


class Link(str):
    pass


class HardLink(str):
    pass


def as_zip(entries, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in entries:
            info = zipfile.ZipInfo(name)
            if isinstance(content, Link):
                info.external_attr = stat.S_IFLNK << 16
            if content is PIPE:
                info.external_attr, content = stat.S_IFIFO << 16, b""
            archive.writestr(info, content, compression)
    return buffer.getvalue()


def as_tar(entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in entries:
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type = tarfile.SYMTYPE if isinstance(content, Link) else tarfile.LNKTYPE
                info.linkname = content
            elif content is PIPE:
                info.type = tarfile.FIFOTYPE
            elif name.endswith("/"):
                info.type = tarfile.DIRTYPE
            else:
                info.size = len(content)
            archive.addfile(info, io.BytesIO(content) if info.isreg() else None)
    return buffer.getvalue()


def as_tar_gz(entries):
    return gzip.compress(as_tar(entries), mtime=0)


PACKERS = [as_zip, as_tar, as_tar_gz]
each_format = pytest.mark.parametrize("pack", PACKERS)


def unpacked(folder, data, **limits):
    """Unpack, and hold what is on disk against what was reported."""
    source, out = folder / "upload", folder / "deep" / "out"
    source.write_bytes(data)
    out.parent.mkdir(exist_ok=True)
    try:
        result = unpack(source, out, Limits(**limits))
    except InvalidInput:
        assert set(folder.rglob("*")) == {source, out.parent}
        raise
    written = set(folder.rglob("*")) - {source, out.parent}
    assert all(path.is_relative_to(out) and not path.is_symlink() for path in written)
    files = {str(p.relative_to(out)): p.read_bytes() for p in written if p.is_file()}
    assert result.digests == {p: hashlib.sha256(data).hexdigest() for p, data in files.items()}
    return files, result.warnings


def refusal(folder, data, **limits):
    with pytest.raises(InvalidInput) as caught:
        unpacked(folder, data, **limits)
    return [problem.code for problem in caught.value.problems]


@each_format
def test_ordinary_mess_gives_the_clean_files(tmp_path, pack):
    entries = [
        ("./", b""),
        ("./a/index.html", b"page"),
        ("a/", b""),
        ("a\\src\\main.js", b"code"),
        ("a/cafe\u0301.txt", b"menu"),
        ("a/node_modules/.bin/vite", Link("/usr/bin/vite")),
        ("a/.git/HEAD", b"x"),
        ("__MACOSX/a/._index.html", b"x"),
        ("a/._index.html", b"x"),
        ("a/.DS_Store", b"x"),
        ("empty/", b""),
    ]
    clean = {"a/index.html": b"page", "a/src/main.js": b"code", "a/caf\u00e9.txt": b"menu"}
    assert unpacked(tmp_path, pack(entries)) == (clean, [])
    assert (tmp_path / "deep/out/empty").is_dir()


def test_unflagged_utf8_names(tmp_path):
    data = as_zip([("QQQQQQ.txt", b"x")]).replace(b"QQQQQQ", "数据".encode())
    assert unpacked(tmp_path, data)[0] == {"数据.txt": b"x"}


GBK = "a/数据.txt".encode("gbk")


def windows_zip(stored, unicode_path=None, checksum_of=None):
    """A zip of one file, whose name is these bytes and is not flagged as UTF-8."""
    stand_in = "Q" * len(stored)
    info, buffer = zipfile.ZipInfo(stand_in), io.BytesIO()
    if unicode_path:
        field = struct.pack("<BI", 1, zlib.crc32(checksum_of or stored)) + unicode_path.encode()
        info.extra = struct.pack("<HHBHH", 0x5455, 1, 0, 0x7075, len(field)) + field
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(info, b"x")
    return buffer.getvalue().replace(stand_in.encode(), stored)


@pytest.mark.parametrize("stored", [GBK, b"a/??.txt"])
def test_the_unicode_path_field_gives_the_name(tmp_path, stored):
    assert unpacked(tmp_path, windows_zip(stored, "a/数据.txt"))[0] == {"a/数据.txt": b"x"}


def test_a_stale_unicode_path_is_passed_over(tmp_path):
    data = windows_zip(b"new.txt", "old.txt", checksum_of=b"old.txt")
    assert unpacked(tmp_path, data)[0] == {"new.txt": b"x"}


@pytest.mark.parametrize(
    ("name", "code"), [("../x", "escaping_path"), ("C:\\x", "absolute_path"), ("a\0", "bad_name")]
)
def test_a_unicode_path_is_checked_like_any_name(tmp_path, name, code):
    assert refusal(tmp_path, windows_zip(b"harmless", name)) == [code]


@pytest.mark.parametrize("data", [windows_zip(GBK), windows_zip(GBK, "b", checksum_of=b"b")])
def test_a_name_in_an_unknown_code_page_is_refused(tmp_path, data):
    with pytest.raises(InvalidInput, match=r"a/.+\.txt: The name is not UTF-8.* Pack the folder"):
        unpacked(tmp_path, data)


@pytest.mark.parametrize("folder", [b"node_modules/", b"__MACOSX/"])
def test_the_code_page_of_what_is_left_out_does_not_matter(tmp_path, folder):
    assert unpacked(tmp_path, windows_zip(folder + GBK)) == ({}, [])


@each_format
def test_links_inside_become_copies(tmp_path, pack):
    entries = [
        ("a/chain", Link("../b/link")),
        ("b/link", Link("data")),
        ("b/data", b"x"),
        ("c", Link("b")),
        ("b0", b"neighbour"),
        ("dangling", Link("nowhere")),
        ("loop", Link("loop")),
        ("b/up", Link("..")),
    ]
    files, warnings = unpacked(tmp_path, pack(entries))
    copies = dict.fromkeys(["a/chain", "b/link", "b/data", "c/data", "c/link"], b"x")
    assert files == {**copies, "b0": b"neighbour"}
    assert {warning.path for warning in warnings} == {"dangling", "loop", "b/up"}


def test_hard_links_start_from_the_top(tmp_path):
    files, _ = unpacked(tmp_path, as_tar([("./a/x", b"1"), ("./b/c/y", HardLink("./a/x"))]))
    assert files == {"a/x": b"1", "b/c/y": b"1"}


@each_format
@pytest.mark.parametrize(
    ("code", "entries"),
    [
        ("absolute_path", [("/x", b"")]),
        ("absolute_path", [("C:\\x", b"")]),
        ("escaping_path", [("../x", b"")]),
        ("escaping_path", [("node_modules\\..\\..\\x", b"")]),
        ("escaping_link", [("a", Link("/x"))]),
        ("escaping_link", [("a/b", Link("../../x"))]),
        ("escaping_link", [("a/up", Link("..")), ("b", Link("a/up/../x"))]),
        ("special_file", [("a", PIPE)]),
        ("duplicate_name", [("a", b""), ("a", b"")]),
        ("duplicate_name", [("a/b", b""), (".\\a\\b", b"")]),
        ("duplicate_name", [("\u00e9", b""), ("e\u0301", b"")]),
        ("duplicate_name", [("a", b""), ("a/b/c", b"")]),
        ("duplicate_name", [("a/b/c", b""), ("a", b"")]),
        ("duplicate_name", [("a", Link("first")), ("a/b", b"")]),
        ("name_too_long", [("\u00e9" * 128, b"")]),
        ("too_deep", [("d/" * 64 + "x", b"")]),
    ],
)
def test_refusals(tmp_path, pack, code, entries):
    assert refusal(tmp_path, pack([("first", b"fine"), *entries])) == [code]


@each_format
def test_all_problems_at_once_up_to_a_bound(tmp_path, pack):
    entries = [("/x", b""), ("p", PIPE), *((f"../{n}", b"") for n in range(200))]
    codes = refusal(tmp_path, pack(entries))
    assert codes == ["absolute_path", "special_file", *["escaping_path"] * 98, "more_problems"]


@each_format
def test_bad_entries_may_be_left_to_the_caller(tmp_path, pack):
    entries = [("../x", b""), ("a", b"1"), ("a/b/c", b""), ("a/b/d", b""), ("l", Link("../y"))]
    (tmp_path / "upload").write_bytes(pack([*entries, ("z", b"2")]))
    bad = []
    unpack(tmp_path / "upload", tmp_path / "out", on_bad_entry=bad.append)
    assert [problem.path for problem in bad] == ["../x", "a", "a", "l"]
    assert {path.name for path in tmp_path.rglob("*")} == {"upload", "out", "a", "z"}


@pytest.mark.parametrize(
    "data", [as_tar([("../x", b""), ("a", bytes(2000))])[:1500], as_tar([("../x", b"")] * 101)]
)
def test_damage_or_a_full_list_is_never_left_to_the_caller(tmp_path, data):
    (tmp_path / "upload").write_bytes(data)
    with pytest.raises(InvalidInput, match=r"(?s)\.\./x.*(damaged|1 more)"):
        unpack(tmp_path / "upload", tmp_path / "out", on_bad_entry=print)
    assert not (tmp_path / "out").exists()


@each_format
@pytest.mark.parametrize(
    ("code", "limits", "entries"),
    [
        ("archive_too_large", {"archive_bytes": 20}, [("a", b"x")]),
        ("unpacked_too_large", {"unpacked_bytes": 99}, [("a", bytes(50)), ("b", bytes(50))]),
        ("unpacked_too_large", {"unpacked_bytes": 99}, [("a", bytes(50)), ("b", Link("a"))]),
        ("too_many_entries", {"entries": 2}, [("a/b/c", b"")]),
        ("too_many_entries", {"entries": 2}, [(f".git/{n}", b"") for n in range(11)]),
    ],
)
def test_limits(tmp_path, pack, code, limits, entries):
    assert refusal(tmp_path, pack(entries), **limits) == [code]


@each_format
def test_exactly_at_the_limits(tmp_path, pack):
    data = pack([("a/b", bytes(9))])
    limits = {"archive_bytes": len(data), "unpacked_bytes": 9, "entries": 2, "depth": 2}
    assert unpacked(tmp_path, data, **limits)[0] == {"a/b": bytes(9)}


def test_unreadable_archives(tmp_path):
    entries = [("a", random.Random(0).randbytes(2048)), ("b", b"tail")]
    zipped, tar, tar_gz = (pack(entries) for pack in PACKERS)
    flag = zipped.index(b"PK\x01\x02") + 8
    cases = [
        ("not_an_archive", b""),
        ("not_an_archive", b"<html>"),
        ("broken_archive", zipped[:-30]),
        ("broken_archive", zipped[:100] + b"damage" + zipped[106:]),
        ("broken_archive", tar[:1000]),
        ("broken_archive", tar[: 512 + 2048]),
        ("broken_archive", tar + tar),
        ("broken_archive", tar_gz[:-4]),
        ("broken_archive", tar_gz[:-8] + bytes(4) + tar_gz[-4:]),
        ("broken_archive", as_tar_gz([("x" * 100_000, b"")])),
        ("bad_name", as_tar([("caf\udce9", b"")])),
        ("encrypted_archive", zipped[:flag] + b"\x01" + zipped[flag + 1 :]),
        ("unsupported_compression", as_zip(entries, zipfile.ZIP_BZIP2)),
    ]
    assert [refusal(tmp_path, data) for _, data in cases] == [[code] for code, _ in cases]


@each_format
def test_a_full_disk_is_our_fault(tmp_path, monkeypatch, pack):
    (tmp_path / "upload").write_bytes(pack([("a/b", bytes(100_000))]))
    real_open = Path.open

    def open_on_full_disk(path, mode):
        return real_open(Path("/dev/full"), "wb") if mode == "xb" else real_open(path, mode)

    monkeypatch.setattr(Path, "open", open_on_full_disk)
    with pytest.raises(OSError, match="No space") as caught:
        unpack(tmp_path / "upload", tmp_path / "out")
    assert caught.value.errno == errno.ENOSPC
    assert not (tmp_path / "out").exists()


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "upload").write_bytes(b"junk")
    with pytest.raises(FileExistsError):
        unpack(tmp_path / "upload", tmp_path)
    assert (tmp_path / "upload").exists()


@each_format
def test_memory_stays_flat(tmp_path, pack):
    (tmp_path / "upload").write_bytes(pack([("video", bytes(24 * 2**20))]))
    tracemalloc.start()
    unpack(tmp_path / "upload", tmp_path / "out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * 2**20


def test_opened(tmp_path):
    (tmp_path / "run.tar.gz").write_bytes(as_zip([("a", b"x"), ("b", Link("c"))]))
    warnings = []
    with opened(tmp_path / "run.tar.gz", on_warning=warnings.append) as folder:
        assert (folder.name, (folder / "a").read_bytes(), warnings[0].path) == ("run", b"x", "b")
    assert not folder.exists()
    with opened(tmp_path) as folder:
        assert folder == tmp_path
    with pytest.raises(InvalidInput, match="no such folder"), opened(tmp_path / "absent"):
        pass


names = st.lists(st.sampled_from(["a", "b", "..", ".", "/", "\\", "\u00e9"]), min_size=1).map(
    lambda parts: "".join(parts[:7])
)


@settings(deadline=None)
@given(
    st.sampled_from(PACKERS),
    st.lists(st.tuples(names, st.binary(max_size=3) | names.map(Link)), max_size=4),
)
def test_any_names_stay_inside_or_are_refused(pack, entries):
    # An absolute name is kept below the scratch folder, should it ever be obeyed.
    with tempfile.TemporaryDirectory() as scratch:
        entries = [(f"{scratch}{n}" if n[0] in "/\\" else n, content) for n, content in entries]
        try:
            files, _ = unpacked(Path(scratch), pack(entries))
        except InvalidInput:
            return
        assert set(files.values()) <= {content for _, content in entries}


@settings(deadline=None)
@given(
    st.sampled_from(PACKERS),
    st.lists(st.tuples(names, st.binary(max_size=3) | names.map(Link)), max_size=6),
)
def test_the_rest_stays_inside_when_bad_entries_are_left_out(pack, entries):
    with tempfile.TemporaryDirectory() as scratch, suppress(InvalidInput):
        entries = [(f"{scratch}{n}" if n[0] in "/\\" else n, content) for n, content in entries]
        source, out = Path(scratch, "upload"), Path(scratch, "1/2/3/4/out")
        source.write_bytes(pack(entries))
        result = unpack(source, out, on_bad_entry=[].append)
        written = {path for path in Path(scratch).rglob("*") if not path.is_dir()}
        assert written == {source, *(out / path for path in result.digests)}


SAMPLE = [("a/", b""), ("a/\u00e9", b"hello" * 20), ("b", Link("a")), ("c", b"x")]


@settings(deadline=None, max_examples=300)
@given(
    st.sampled_from(PACKERS),
    st.lists(st.tuples(st.integers(0, 4000), st.integers(0, 255)), max_size=4),
    st.none() | st.integers(0, 4000),
)
def test_mangled_bytes_are_read_or_refused(pack, changes, cut):
    data = bytearray(pack(SAMPLE))
    for position, byte in changes:
        data[position % len(data)] = byte
    with tempfile.TemporaryDirectory() as scratch:
        try:
            files, _ = unpacked(Path(scratch), data[:cut])
        except InvalidInput:
            return
        if not changes:
            assert set(files) == {"a/\u00e9", "b/\u00e9", "c"}
