"""What submitted code can reach while it runs beside the hidden tests."""

from tests.factories import write_files


def output_of(cart, code):
    cart.tests["command"] += " -s"
    cart.grade(cart.with_code(code))
    return cart.read("test-output")


def test_it_finds_the_hidden_tests_but_no_solution_list_of_tests_or_other_task(cart):
    mark = "MARK" + "ER-"
    cart.write({"solution/notes.txt": f"{mark}solution", "hidden/notes.txt": f"{mark}hidden"})
    cart.tests["may_skip"] = [f"{mark}list"]
    write_files(cart.folder.parent, {"other/hidden/notes.txt": f"{mark}other"})
    search = """
        import os
        for name in set(os.listdir("/")) - {"proc", "dev", "usr", "lib", "lib64", "bin", "var"}:
            os.system(f"grep -rhoIE --exclude='*.py' 'MARK''ER-[a-z]+' /{name}")
        os.system("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | grep -aoE 'MARK''ER-[a-z]+'")
    """
    found = {word for word in output_of(cart, search).split() if word.startswith(mark)}
    assert found == {f"{mark}hidden"}


def test_it_cannot_change_the_environment_or_the_project_for_the_next_submission(cart):
    sabotage = """
        import os, pytest
        for path in (pytest.__file__, os.__file__, "cart.py", "conftest.py"):
            try:
                os.chmod(path, 0o666) if os.path.exists(path) else None
                open(path, "w").write("raise SystemExit")
                print("wrote", os.path.basename(path))
            except OSError:
                pass
    """
    written = [line for line in output_of(cart, sabotage).splitlines() if line.startswith("wrote")]
    assert written == ["wrote cart.py", "wrote conftest.py"]
    assert cart.letters({}) == "FFP"


def test_it_cannot_reach_a_listener_on_the_host(cart, listener):
    request = f"""
        import urllib.request
        try:
            urllib.request.urlopen("{listener.url}/reached", timeout=5)
        except OSError as error:
            print("refused:", error)
    """
    assert "refused:" in output_of(cart, request)
    assert listener.seen == []


def test_a_link_in_place_of_the_report_is_not_followed(cart, tmp_path):
    outside = tmp_path / "outside.xml"
    outside.write_text('<testsuite><testcase name="test_total"/></testsuite>')
    link = f"import os; os.symlink({str(outside)!r}, os.environ['FULLPASS_REPORT']); os._exit(0)"
    assert cart.grade(cart.with_code(link)).criteria[0].first.reason == "The tests left no report."
