"""Speech from espeak-ng, through a real Whisper model, into the judge's request."""

import json
import os
import subprocess
import sys
from difflib import SequenceMatcher

import pytest

from tests.factories import write_files
from tests.judge_scripts import passing_judge
from tests.live import FULLPASS
from tests.scripted_model import scripted_model

pytestmark = pytest.mark.slow

WHISPER = """
import sys
from transformers import pipeline
hear = pipeline("automatic-speech-recognition", model="openai/whisper-tiny")
print(hear(sys.stdin.buffer.read())["text"])
"""
SAID = "Please change the color of the button to green, and make the title larger."


@pytest.fixture
def whisper_python(tmp_path_factory):
    """TESTS_WHISPER may name a Python that has PyTorch and Transformers already."""
    if python := os.environ.get("TESTS_WHISPER"):
        return python
    folder = tmp_path_factory.mktemp("whisper")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run(
        [folder / "bin/pip", "install", "-q", "torch==2.13.0", "transformers"], check=True
    )
    return folder / "bin/python"


def test_what_was_said_reaches_the_judge_and_the_refuter(whisper_python, tmp_path):
    page = "<p>This page has a title and a button.</p>"
    files = {
        "benchmark/cases/t/project/index.html": page,
        "benchmark/cases/t/user_queries.json": '[{"text": "Do what the recording asks."}]',
        "benchmark/cases/t/rubric.json": json.dumps({"criteria": ["It does what was asked."]}),
        "run/t/index.html": f"{page}<p>Changed.</p>",
    }
    write_files(tmp_path, files)
    (attached := tmp_path / "benchmark/cases/t/project/_attachments").mkdir()
    speak = ["espeak-ng", "-v", "en-us", "-s", "140", "-w", tmp_path / "said.wav", SAID]
    subprocess.run(speak, check=True)
    encode = ["ffmpeg", "-v", "error", "-i", tmp_path / "said.wav", attached / "brief.mp3"]
    subprocess.run(encode, check=True)

    heard = []

    def hear(wav):
        printed = subprocess.check_output([whisper_python, "-c", WHISPER], input=wav)
        heard.append(printed.decode().strip())
        return heard[-1]

    with scripted_model(passing_judge) as server:
        server.hear = hear
        environment = os.environ | server.environment() | server.transcriber_environment()
        environment |= {
            "FULLPASS_CACHE": str(tmp_path / "cache"),
            "FULLPASS_JUDGE_MODE": "evidence",
        }
        command = [FULLPASS, "grade", "benchmark", "run", "--out", "results"]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    [transcript] = heard
    # The smallest Whisper mishears a word or two of this voice.
    assert SequenceMatcher(None, SAID.lower(), transcript.lower()).ratio() > 0.8, transcript
    assert len(server.requests) == 2
    assert all(f"Its transcript:\n{transcript}" in request.text for request in server.requests)
