from django.core.management import call_command


def test_the_openapi_schema_is_valid_and_complete(db, tmp_path, client):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")
    assert "/api/v1/benchmarks/{slug}/leaderboard/" in client.get("/api/v1/schema/").json()["paths"]
