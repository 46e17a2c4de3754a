"""Which commands set Django up, and what they say where they cannot work."""

import json
import subprocess
import sys

import pytest
from django.core.management import get_commands, load_command_class

from fullpass import cli
from fullpass_client.cli import COMMANDS, load
from tests.live import Site

WITHOUT_THE_SITE = """
import sys
sys.modules.update(dict.fromkeys(["django", "scipy", "numpy", "playwright", "fcntl"]))
from fullpass.cli import main
main()
"""


def fullpass(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["fullpass", *map(str, words)])
    cli.main()


@pytest.fixture
def score(tmp_path):
    criteria = [{"req": "One.", "verdict": "PASS"}, {"req": "Two.", "verdict": "FAIL"}]
    (tmp_path / "cases.json").write_text(json.dumps([{"uuid": "a", "rubrics": criteria}]))
    (tmp_path / "results.json").write_text(json.dumps([{"uuid": "a", "requirements": criteria}]))
    return ["score", "--cases", tmp_path / "cases.json", "--results", tmp_path / "results.json"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--help"], "  serve        Run the site"),
        (["help", "submit"], "usage: fullpass submit"),
        (["import", "x", "--benchmark=b", "--site=http://127.0.0.1:1"], "Set FULLPASS_TOKEN"),
        (None, '"strict": 50.0'),
    ],
)
def test_the_clients_commands_need_nothing_of_the_site(score, words, expected):
    command = [sys.executable, "-c", WITHOUT_THE_SITE, *(words or score)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert expected in done.stdout + done.stderr


def test_the_overview_has_every_command_with_its_own_summary(monkeypatch, capsys):
    fullpass(monkeypatch, "--help")
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("  ")]
    ours = [name for name, app in get_commands().items() if app == "fullpass"]
    expected = {name: load_command_class("fullpass", name).help for name in ours}
    expected |= {name: load(name).help for name in COMMANDS}
    assert dict(line.split(maxsplit=1) for line in lines) == expected


def test_bad_input_exits_with_a_message(monkeypatch, capsys, score):
    score[2].unlink()
    with pytest.raises(SystemExit, match=r"^1$"):
        fullpass(monkeypatch, *score)
    assert capsys.readouterr().err.startswith("Error: cases.json: There is no such file.")


@pytest.mark.parametrize(
    "words", [["serve"], ["grade", "--help"], ["import", "x", "--benchmark=b"]]
)
def test_on_windows_a_command_of_the_site_says_that_it_needs_linux(monkeypatch, words):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(SystemExit, match=rf"^Error: `fullpass {words[0]}` needs Linux[^.\n]*\.$"):
        fullpass(monkeypatch, *words)


@pytest.mark.long
def test_python_files_in_the_working_folder_are_not_imported(tmp_path):
    (tmp_path / "authoring").mkdir()
    (tmp_path / "authoring/__init__.py").write_text("raise SystemExit('A submitted file ran.')")
    assert "usage: fullpass curate" in Site.at(tmp_path).run("curate", "--help").stdout
