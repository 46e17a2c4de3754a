"""Show a judge the files that came with a request, and record what it could not be shown."""

from dataclasses import dataclass, field
from pathlib import Path

from fullpass_formats.benchmarks.tasks import ATTACHMENT_FOLDERS, Task
from fullpass_formats.files.trees import read_tree
from grading.judging.attachments import documents, pictures
from grading.llm.messages import Image, Part

MAX_CHARACTERS = 120_000
MAX_FILE_CHARACTERS = 40_000
# Every call repeats the images, and a request may hold only so many with the judge's screenshots.
MAX_IMAGES = 12
MAX_IMAGE_BYTES = 8 * 2**20
_VIDEO_FRAMES = 4
_IMAGES = {".avif", ".bmp", ".gif", ".ico", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_VIDEOS = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ogv", ".webm"}
_AUDIO = {".aac", ".flac", ".m4a", ".mp3", ".ogg", ".opus", ".wav"}
_NO_ROOM = "the attachments before it used up the room"


@dataclass
class Attachments:
    # Each file's name, followed by its contents.
    parts: list[Part] = field(default_factory=list)
    # "path: reason"
    not_shown: list[str] = field(default_factory=list)


def prepare_attachments(task: Task, sees_images: bool) -> Attachments:
    collector = _Collector(sees_images)
    for name, file in sorted(read_tree(task.starting_app).items()):
        if name.startswith(ATTACHMENT_FOLDERS):
            collector.add(name, file)
    return collector.attachments


class _Collector:
    def __init__(self, sees_images: bool) -> None:
        self.attachments = Attachments()
        self._sees_images = sees_images
        self._characters, self._images, self._bytes = MAX_CHARACTERS, MAX_IMAGES, MAX_IMAGE_BYTES

    def add(self, name: str, file: Path) -> None:
        suffix = Path(name).suffix.lower()
        try:
            if suffix in _AUDIO:
                self._omit(name, "audio cannot be played to the judge")
            elif suffix not in _IMAGES | _VIDEOS:
                self._add_text(name, file, suffix)
            elif not self._sees_images:
                self._omit(name, "this judge cannot see images")
            elif not self._images:
                self._omit(name, _NO_ROOM)
            elif suffix in _VIDEOS:
                self._add_video(name, file)
            else:
                self._add_image(name, file)
        except pictures.NoFfmpeg:
            self._omit(name, "ffmpeg is not installed, so no frames could be taken")
        # Each parser has errors of its own for a damaged file, and none should stop the grading.
        except Exception as error:
            self._omit(name, f"it could not be read ({type(error).__name__})")

    def _add_text(self, name: str, file: Path, suffix: str) -> None:
        room = min(MAX_FILE_CHARACTERS, self._characters - len(name))
        if room <= 0:
            self._omit(name, _NO_ROOM)
            return
        text = documents.text_of(file, suffix, room + 1)
        if not text.strip():
            self._omit(name, "no text was found in it")
            return
        self._characters -= len(name) + len(text)
        if len(text) > room:
            self._omit(name, f"cut after {room:,} characters")
            text = f"{text[:room]}\n[The rest is cut.]"
        if suffix in documents.WITH_LAYOUT:
            self._omit(name, "only its text was shown, without layout or pictures")
        self.attachments.parts.append(f"File {name}:\n{text}")

    def _add_image(self, name: str, file: Path) -> None:
        image, animated = pictures.still(file)
        if self._show(name, f"Image {name}:", image) and animated:
            self._omit(name, "only its first frame was shown")

    def _add_video(self, name: str, file: Path) -> None:
        frames = pictures.video_frames(file, min(_VIDEO_FRAMES, self._images))
        for seconds, frame in frames:
            if not self._show(name, f"Video {name}, at {seconds:.1f} s:", frame):
                return
        self._omit(name, f"only still frames ({len(frames)}) were shown, without sound")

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
