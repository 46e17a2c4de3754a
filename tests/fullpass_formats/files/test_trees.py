import os

import pytest

from fullpass_formats.files.trees import lay_over, list_folder, read_tree, write_tree
from fullpass_formats.problems import InvalidInput


def test_reading_skips_clutter_and_stays_inside(tmp_path):
    app = tmp_path / "app"
    for name in ("app/src/a.js", "app/node_modules/b.js", "app/cafe\u0301", "outside/secret"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (app / "relative").symlink_to("src/a.js")
    (app / "absolute").symlink_to(app / "src/a.js")
    (app / "lib").symlink_to("src")
    (app / "leak").symlink_to("../outside/secret")
    (app / "leaks").symlink_to(tmp_path / "outside")
    os.mkfifo(app / "pipe")

    assert read_tree(app) == {
        **dict.fromkeys(["src/a.js", "relative", "absolute", "lib/a.js"], app / "src/a.js"),
        "caf\u00e9": app / "cafe\u0301",
    }
    assert {warning.path for warning in list_folder(app).warnings} == {"leak", "leaks", "pipe"}


def test_names_that_collide_are_refused(tmp_path):
    (tmp_path / "\u00e9").touch()
    (tmp_path / "e\u0301").touch()
    with pytest.raises(InvalidInput, match="Two files"):
        read_tree(tmp_path)


def test_writing_copies_and_lets_scripts_run(tmp_path):
    (tmp_path / "script").write_text("#!/bin/sh\n")
    write_tree({"bin/build": tmp_path / "script"}, tmp_path / "out")
    assert (tmp_path / "out/bin/build").read_text() == "#!/bin/sh\n"
    assert os.access(tmp_path / "out/bin/build", os.X_OK)
    with pytest.raises(InvalidInput):
        write_tree({"../escaped": tmp_path / "script"}, tmp_path / "out")


def test_the_upper_tree_wins_every_clash():
    below = {"same": 1, "file": 1, "folder/a": 1, "kept/a": 1}
    above = {"same": 2, "file/a": 2, "folder": 2, "kept/b": 2}
    assert lay_over(below, above) == {**above, "kept/a": 1}
