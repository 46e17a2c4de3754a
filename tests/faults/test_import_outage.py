"""A real PostgreSQL goes away while a real worker stores an import."""

import psycopg

from submissions.imports.planning import LARGE_RESULTS
from tests import services
from tests.live import Site
from tests.services import wait_for


def test_an_import_outlasts_a_restart_of_postgresql(tmp_path):
    tasks = [f"t{number}" for number in range(LARGE_RESULTS + 1)]
    (tmp_path / "tasks.txt").write_text("\n".join(tasks))
    table = "task,resolved\n" + "".join(f"{task},1\n" for task in tasks)
    with services.PostgreSQL() as database:
        site = Site.at(tmp_path, DATABASE_URL=database.url, FULLPASS_SWEEP_SECONDS="1")
        site.run("benchmark", "add", "tasks.txt", "--slug=ids")
        api = site.api(site.token())

        def state():
            return api.get(f"imports/jobs/{job}/").json().get("state")

        with site.serving("--empty"):
            holder = psycopg.connect(database.url)
            # The import then has staged its results, and waits in the middle of its work.
            holder.execute("LOCK TABLE leaderboard_score IN EXCLUSIVE MODE")
            tags = {"benchmark": "ids", "model": "m", "harness": "h"}
            job = api.post("imports/jobs/", data=tags, files={"file": ("r.csv", table)}).json()[
                "id"
            ]
            wait_for(lambda: api.get(f"imports/jobs/{job}/").json()["done"], what="staged results")
            database.stop()
            holder.close()
            database.start()
            wait_for(lambda: state() in ("done", "failed"), what="the import to end")
            assert state() == "done"
        with psycopg.connect(database.url) as connection:
            stored = connection.execute("SELECT count(*) FROM leaderboard_taskresult").fetchone()
            attempts = connection.execute("SELECT attempt FROM submissions_job").fetchone()
        assert stored == (len(tasks),)
        assert attempts > (1,)
