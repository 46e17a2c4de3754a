"""A task's audio and video, and the transcripts through which a judge hears them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from filelock import FileLock

from fullpass_formats.benchmarks.tasks import ATTACHMENT_FOLDERS, Task
from fullpass_formats.files.trees import Tree, read_tree, sha256_of
from grading.faults import JudgeMisconfigured
from grading.judging.attachments import ffmpeg
from grading.llm.endpoint import Endpoint

AUDIO = {".aac", ".aif", ".aiff", ".amr", ".caf", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus"}
AUDIO |= {".wav", ".weba", ".wma"}
VIDEO = {".3gp", ".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ogv", ".webm", ".wmv"}
# An hour of speech is more text than a judge is given of one file.
MAX_SECONDS = 3600
_TRANSCRIPT_ENDINGS = (".transcript.txt", ".vtt", ".srt", ".txt")


@dataclass(frozen=True)
class Recording:
    # Its path in the starting app.
    name: str
    file: Path
    # The benchmark's own transcript, if it has one.
    transcript: Path | None

    @property
    def digest(self) -> str:
        return sha256_of(self.file)


def attached_files(task: Task) -> Tree:
    files = read_tree(task.starting_app) if task.starting_app.is_dir() else {}
    return {name: files[name] for name in sorted(files) if name.startswith(ATTACHMENT_FOLDERS)}


def transcript_path(task: Task, name: str) -> Path:
    """Outside project/, so that the judge gets this transcript and the agent does not."""
    return task.folder / "transcripts" / f"{name}.txt"


def recordings_of(task: Task) -> Iterator[Recording]:
    files = attached_files(task)
    for name, file in files.items():
        if (suffix := PurePosixPath(name).suffix).lower() in AUDIO | VIDEO:
            starts = (name, name.removesuffix(suffix))
            beside = (files.get(start + end) for start in starts for end in _TRANSCRIPT_ENDINGS)
            apart = transcript_path(task, name)
            yield Recording(
                name, file, apart if apart.is_file() else next(filter(None, beside), None)
            )


def lacking_transcripts(task: Task) -> list[Recording]:
    return [r for r in recordings_of(task) if r.transcript is None and _may_have_sound(r.file)]


def _may_have_sound(file: Path) -> bool:
    try:
        return ffmpeg.streams_of(file).has_sound
    except (ffmpeg.NoFfmpeg, ffmpeg.Undecodable):
        return True


def transcribe(recording: Recording, transcriber: Endpoint) -> str:
    """Empty if nothing is said. Raises Undecodable, or a PlatformFault."""
    # The SDK takes a second to import.
    from grading.llm.transcriber import Transcriber

    client = Transcriber(transcriber)
    try:
        with ffmpeg.sound_in_pieces(recording.file, MAX_SECONDS) as pieces:
            return "\n".join(filter(None, (client.text_of(p.read_bytes()) for p in pieces)))
    except ffmpeg.NoFfmpeg:
        message = "A transcriber is set, and it needs ffmpeg, which this machine lacks."
        raise JudgeMisconfigured(message) from None


def transcribe_once(recording: Recording, transcriber: Endpoint, folder: str) -> str:
    """Every run that is graded with this cache folder gets the same words. Empty keeps none."""
    if not folder:
        return transcribe(recording, transcriber)
    key = hashlib.sha256(f"{transcriber.name} {recording.digest}".encode()).hexdigest()
    (cache := Path(folder)).mkdir(parents=True, exist_ok=True)
    kept = cache / f"{key}.txt"
    with FileLock(cache / f"{key}.lock"):
        if not kept.exists():
            draft = kept.with_suffix(".part")
            draft.write_text(transcribe(recording, transcriber), encoding="utf-8")
            draft.replace(kept)
        return kept.read_text(encoding="utf-8")
