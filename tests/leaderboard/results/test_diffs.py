import difflib

from hypothesis import given
from hypothesis import strategies as st

from leaderboard.results.diffs import read_diff

GIT = """\
diff --git a/query.sql b/query.sql
index 1111111..2222222 100644
--- a/query.sql
+++ b/query.sql
@@ -7,2 +7,2 @@ select
 select 1;
--- a comment
+++ another
diff --git a/old name b/new name
rename from old name
rename to new name
"""


def test_a_removed_comment_is_not_taken_for_a_header():
    query, renamed = read_diff(GIT).files
    assert query.name == "query.sql"
    assert query.lines[2:] == [("removed", 8, "--- a comment"), ("added", 8, "+++ another")]
    assert renamed.name == "new name"


def test_a_deleted_file_keeps_its_name_and_other_lines_are_kept_as_notes():
    diff = read_diff("--- a/gone.js\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\nBinary files differ\n")
    assert [file.name for file in diff.files] == ["gone.js"]
    assert diff.notes == ["Binary files differ"]


LINES = st.lists(st.sampled_from(["", "a", "b", "-- c", "++ d", "@@ -1 +1 @@"]), max_size=12)


@given(LINES, LINES)
def test_each_numbered_line_is_that_line_of_its_file(old, new):
    text = "\n".join(difflib.unified_diff(old, new, "a/f", "b/f", lineterm=""))
    diff = read_diff(text)
    assert len(diff.files) == (old != new)
    for kind, number, line in (line for file in diff.files for line in file.lines):
        if kind != "hunk":
            assert (old if kind == "removed" else new)[number - 1] == line[1:]
