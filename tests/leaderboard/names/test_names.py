import pytest

from fullpass_formats.problems import InvalidInput
from leaderboard.names.aliases import Tags, public_models, resolve, resolve_all
from tests.factories import graded_run, submit, work


def models(*spellings):
    return {resolve(Tags(spelling, "h"))[0] for spelling in spellings}


def test_spellings_of_one_name_are_one_model(db):
    [model] = models("GPT-6 Astra", "gpt-6-astra", "openai/gpt-6-astra", " gpt_6  astra ")
    assert (model.name, model.slug) == ("GPT-6 Astra", "gpt-6-astra")
    assert models("GPT6Astra", "openai:gpt-6-astra", "openrouter/OpenAI/gpt-6-astra") == {model}
    assert len(models("gpt5.2", "GPT 5.2")) == 1


def test_new_spellings_that_come_together_are_one_name_in_the_first_spelling(db):
    resolved = resolve_all([Tags("GPT-6 Astra", "My Tool", "v1"), Tags("gpt6astra", "mytool", "1")])
    [(model, harness_version)] = set(resolved.values())
    assert model.name == "GPT-6 Astra"
    assert str(harness_version) == "My Tool v1"


@pytest.mark.parametrize(
    "pair",
    [
        ("gpt-5.2", "gpt-52"),
        ("gpt-5-2", "gpt-52"),
        ("command-r", "command-r+"),
        ("通义", "千问"),
        ("Qwen/Qwen3-32B", "ourlab/Qwen3-32B"),
        ("gpt-5.5/high", "opus-5/high"),
        ("qwen:7b", "mistral:7b"),
    ],
)
def test_different_names_stay_apart(db, pair):
    assert len(models(*pair)) == 2


@pytest.mark.parametrize("name", ["", "---", "a" * 101, "a\0b", "a\u202eb"])
def test_a_name_that_cannot_be_shown_is_refused(db, name):
    with pytest.raises(InvalidInput, match="harness: "):
        resolve(Tags("m", name))


def test_a_private_runs_model_is_not_suggested(version, maintainer):
    graded_run(version, maintainer, model="announced")
    graded_run(version, maintainer, model="unannounced", publish=False)
    assert [model.name for model in public_models()] == ["announced"]


def test_a_first_submitters_provider_is_not_shown_on_other_peoples_rows(db):
    assert [model.name for model in models("azure/GPT-7", "gpt-7")] == ["GPT-7"]


def test_a_rejected_run_does_not_settle_how_a_name_is_spelled(version, submitter):
    submit(submitter, version, {"unknown/index.html": ""}, model="GPT_7!!! (((")
    work("validation")
    assert submit(submitter, version, model="GPT-7").model.name == "GPT-7"
    assert [model.name for model in models("gpt 7")] == ["GPT-7"]
