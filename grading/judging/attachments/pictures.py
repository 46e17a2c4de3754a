"""Images and video frames, in a size and format that models take."""

import io
from pathlib import Path
from typing import IO

from grading.judging.attachments import ffmpeg
from grading.llm.messages import Image

# Providers scale anything larger down themselves.
MAX_SIDE = 1568
_MAX_PNG_BYTES = 2**20


def still(source: Path | IO[bytes]) -> tuple[Image, bool]:
    """The first frame, and whether there are more."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    with Pillow.open(source) as original:
        animated = bool(getattr(original, "is_animated", False))
        picture = ImageOps.exif_transpose(original).convert("RGBA")
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    # Grey keeps both white and black logos visible where the background was transparent.
    picture = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "silver"), picture)
    picture = picture.convert("RGB")
    png = io.BytesIO()
    picture.save(png, "PNG")
    if png.tell() <= _MAX_PNG_BYTES:
        return Image(png.getvalue()), animated
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=85)
    return Image(jpeg.getvalue(), "image/jpeg"), animated


def video_frames(file: Path, count: int) -> list[tuple[float, Image]]:
    """Frames spread evenly over the video, each with its time in seconds."""
    length = ffmpeg.length_by_packets(file, "v:0")
    frames = []
    for seconds in sorted({length * index / count for index in range(count)}):
        output = ["-frames:v", "1", "-c:v", "png", "-f", "image2pipe", "-"]
        png = ffmpeg.run("ffmpeg", file, *output, start=seconds)
        frames.append((seconds, still(io.BytesIO(png))[0]))
    return frames
