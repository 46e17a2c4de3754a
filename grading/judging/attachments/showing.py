"""Show a judge the files that came with a request, and record what it could not be shown."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from fullpass_formats.benchmarks.tasks import Task
from grading.faults import PlatformFault
from grading.judging.attachments import documents, ffmpeg
from grading.judging.attachments.recordings import (
    MAX_SECONDS,
    VIDEO,
    Recording,
    attached_files,
    recordings_of,
)
from grading.llm.messages import Image, Part

Transcribe = Callable[[Recording], str]

MAX_CHARACTERS = 120_000
MAX_FILE_CHARACTERS = 40_000
# Every call repeats the images, and a request may hold only so many with the judge's screenshots.
MAX_IMAGES = 12
MAX_IMAGE_BYTES = 8 * 2**20
_VIDEO_FRAMES = 4
_IMAGES = {".avif", ".bmp", ".gif", ".ico", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_NO_ROOM = "the attachments before it used up the room"


@dataclass
class Attachments:
    # Each file's name, followed by its contents.
    parts: list[Part] = field(default_factory=list)
    # "path: reason"
    not_shown: list[str] = field(default_factory=list)
    # The recordings whose sound the judge gets no transcript of.
    unheard: list[str] = field(default_factory=list)


def prepare_attachments(
    task: Task, sees_images: bool, transcribe: Transcribe | None = None
) -> Attachments:
    collector, recordings = _Collector(sees_images), list(recordings_of(task))
    # Speech comes first, as it is often the request itself and must not be left without room.
    for recording in recordings:
        collector.add_sound(recording, transcribe)
    transcripts = {recording.transcript for recording in recordings}
    for name, file in attached_files(task).items():
        if any(name == recording.name for recording in recordings):
            collector.add_frames(name, file)
        elif file not in transcripts:
            collector.add(name, file)
    return collector.attachments


class _Collector:
    def __init__(self, sees_images: bool) -> None:
        self.attachments = Attachments()
        self._sees_images = sees_images
        self._characters, self._images, self._bytes = MAX_CHARACTERS, MAX_IMAGES, MAX_IMAGE_BYTES
        self._with_pictures: set[str] = set()

    def add(self, name: str, file: Path) -> None:
        suffix = Path(name).suffix.lower()
        with self._reading(name):
            if suffix not in _IMAGES:
                self._add_document(name, file, suffix)
            elif self._has_room_for_images(name):
                self._add_image(name, file)

    def add_sound(self, recording: Recording, transcribe: Transcribe | None) -> None:
        name = recording.name
        streams: ffmpeg.Streams | None = None
        with suppress(ffmpeg.NoFfmpeg, ffmpeg.Undecodable):
            streams = ffmpeg.streams_of(recording.file)
        is_video = streams.has_pictures if streams else Path(name).suffix.lower() in VIDEO
        if is_video:
            self._with_pictures.add(name)
        length = f", {streams.seconds:.1f} seconds long" if streams else ""
        heading = f"{'Video' if is_video else 'Audio'} {name}{length}."
        if streams and not streams.has_sound:
            self.attachments.parts.append(f"{heading} It has no sound.")
            return
        with self._reading(name):
            if (speech := _speech(recording, transcribe)) is None:
                self._omit(name, "its audio was not heard, as it has no transcript")
            elif self._add_text(name, f"{heading} Its transcript:", speech or "[No speech.]"):
                if streams and streams.seconds > MAX_SECONDS:
                    self._omit(name, "a transcriber is given only its first hour")
                return
        self.attachments.unheard.append(name)
        if streams:
            self.attachments.parts.append(heading)

    def add_frames(self, name: str, file: Path) -> None:
        if name in self._with_pictures and self._has_room_for_images(name):
            with self._reading(name):
                self._add_video(name, file)

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except ffmpeg.NoFfmpeg:
            self._omit(name, "ffmpeg is not installed, so no frames could be taken")
        except UnicodeDecodeError:
            self._omit(name, "it could not be read, as its text is not in UTF-8, UTF-16 or UTF-32")
        except PlatformFault:
            raise
        # Each parser has errors of its own for a damaged file, and none should stop the grading.
        except Exception as error:
            self._omit(name, f"it could not be read ({type(error).__name__})")

    def _has_room_for_images(self, name: str) -> bool:
        if not self._sees_images:
            self._omit(name, "this judge cannot see images")
        elif not self._images:
            self._omit(name, _NO_ROOM)
        return self._sees_images and self._images > 0

    def _add_document(self, name: str, file: Path, suffix: str) -> None:
        text = documents.text_of(file, suffix, MAX_FILE_CHARACTERS + 1)
        if not text.strip():
            self._omit(name, "no text was found in it")
        elif self._add_text(name, f"File {name}:", text) and suffix in documents.WITH_LAYOUT:
            self._omit(name, "only its text was shown, without layout or pictures")

    def _add_text(self, name: str, heading: str, text: str) -> bool:
        room = min(MAX_FILE_CHARACTERS, self._characters - len(name))
        if room <= 0:
            self._omit(name, _NO_ROOM)
            return False
        self._characters -= len(name) + min(len(text), room + 1)
        if len(text) > room:
            self._omit(name, f"cut after {room:,} characters")
            text = f"{text[:room]}\n[The rest is cut.]"
        self.attachments.parts.append(f"{heading}\n{text}")
        return True

    def _add_image(self, name: str, file: Path) -> None:
        image, animated = ffmpeg.still(file)
        if self._show(name, f"Image {name}:", image) and animated:
            self._omit(name, "only its first frame was shown")

    def _add_video(self, name: str, file: Path) -> None:
        frames = ffmpeg.video_frames(file, min(_VIDEO_FRAMES, self._images))
        for seconds, frame in frames:
            if not self._show(name, f"Video {name}, at {seconds:.1f} s:", frame):
                return
        self._omit(name, f"only still frames ({len(frames)}) were shown")

    def _show(self, name: str, caption: str, image: Image) -> bool:
        if len(image.data) > self._bytes:
            self._omit(name, _NO_ROOM)
            return False
        self._images -= 1
        self._bytes -= len(image.data)
        self.attachments.parts += [caption, image]
        return True

    def _omit(self, name: str, reason: str) -> None:
        self.attachments.not_shown.append(f"{name}: {reason}")


def _speech(recording: Recording, transcribe: Transcribe | None) -> str | None:
    if recording.transcript:
        return documents.text_of(recording.transcript, ".txt", MAX_FILE_CHARACTERS + 1).strip()
    try:
        return transcribe(recording) if transcribe else None
    except OSError as error:
        raise PlatformFault("A transcript could not be stored.", str(error)) from None
