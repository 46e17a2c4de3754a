import hashlib
import json
import os

import pytest

from fullpass_client.checking import find_secrets
from fullpass_client.packing import delta_of, write_archive
from fullpass_formats.files.archives import opened
from fullpass_formats.files.trees import Entry, sha256_of
from fullpass_formats.limits import MIB
from fullpass_formats.runs.run_folder import read_run
from tests.factories import write_files

START = {"index.html": "start", "old/x.js": "x", "kept.css": "kept"}


def digests(files):
    return {path: hashlib.sha256(text.encode()).hexdigest() for path, text in files.items()}


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


def pack(folder, start=START):
    delta = delta_of(
        read_run(folder, ["a"]), {"a": {p: Entry(d) for p, d in digests(start).items()}}
    )
    write_archive(delta, folder.with_suffix(".zip"))
    return delta, folder.with_suffix(".zip")


def app_in(path, start):
    with opened(path) as folder:
        app = read_run(folder, ["a"]).apps["a"]
        return app.over(digests(start), {name: sha256_of(f) for name, f in app.files.items()})


@pytest.mark.parametrize("start", [START, START | {"project/p.js": "p"}, {}])
@pytest.mark.parametrize(
    "files",
    [
        under("a", START),
        under("out/A/project", START | {"index.html": "new"}),
        under("a", {"index.html": "start", "old": "now a file", "kept.css/in": "now a folder"}),
        under("a", START | {"project/new.js": "the only change"}),
        {"a/new.js": "n", "run.json": json.dumps({"delta": True, "deleted": {"a": ["old"]}})},
        {"run.json": json.dumps({"delta": True, "tasks": ["a"]})},
    ],
)
def test_the_delta_gives_the_same_app(tmp_path, files, start):
    folder = write_files(tmp_path / "run", files)
    assert app_in(pack(folder, start)[1], start) == app_in(folder, start)


def test_only_changes_logs_and_settings_are_packed(tmp_path):
    app = START | {"index.html": "new", "node_modules/m.js": "m", ".git/HEAD": "h"}
    declared = {"settings": {"effort": "high"}, "effort": {"a": {"turns": 7}}}
    extras = {"logs/a.jsonl": "{}", "run.json": json.dumps(declared), "README": "r"}
    delta, _ = pack(write_files(tmp_path / "run", under("a", app) | extras))
    assert (sorted(delta.files), delta.unchanged) == (["a/index.html", "logs/a.jsonl"], 2)
    assert declared.items() <= delta.manifest.items()


def test_dates_umask_and_order_do_not_change_the_bytes(tmp_path):
    files = under("a", {"index.html": "new", "b.js": "b"})
    one = write_files(tmp_path / "one", files)
    two = write_files(tmp_path / "two", dict(reversed(files.items())))
    os.utime(two / "a/b.js", (10**9, 10**9))
    (two / "a/b.js").chmod(0o600)
    assert pack(one)[1].read_bytes() == pack(two)[1].read_bytes()


@pytest.mark.parametrize("secret", ["sk-" + "a1" * 20, "ghp_" + "b" * 36, "the-site-token"])
def test_a_secret_is_located_across_chunks_and_not_repeated(tmp_path, secret):
    (tmp_path / "log").write_text("\n" * (MIB - 5) + secret)
    [warning] = find_secrets("logs/a.jsonl", tmp_path / "log", "the-site-token")
    assert f"Line {MIB - 4} " in warning.message
    assert secret not in str(warning)


def test_ordinary_text_is_no_secret(tmp_path):
    (tmp_path / "file").write_text(".task-list-item-with-2-columns-and-a-very-long-name {}")
    assert not list(find_secrets("a/.env.example", tmp_path / "file", "token"))
    assert list(find_secrets("a/.env.local", tmp_path / "file", "token"))


def test_later_turns_are_packed_as_their_changes(tmp_path):
    files = under("a", START) | under("turns/2/a", {"index.html": "new", "kept.css": "kept"})
    manifest = {"follow_ups": 2, "feedback": "count"}
    _, archive = pack(write_files(tmp_path / "run", files | {"run.json": json.dumps(manifest)}))
    with opened(archive) as folder:
        run = read_run(folder, ["a"])
    assert run.manifest.feedback == "count"
    assert [list(turn.apps) for turn in run.later] == [["a"], []]
    assert list(run.later[0].apps["a"].files) == ["index.html"]
    assert run.later[0].apps["a"].deleted == {"old/x.js"}
