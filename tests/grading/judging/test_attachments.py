"""What a judge is shown of a task's attachments, from real files."""

import io
import shutil
import subprocess
import zipfile

import pytest
from openpyxl import Workbook
from PIL import Image as Pillow
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from fullpass_formats.benchmarks.tasks import Task
from grading.judging.attachments import showing
from grading.llm.messages import Image


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "project" / "_attachments"
    folder.mkdir(parents=True)
    return folder


def prepare(folder, sees_images=True):
    task = Task("t", folder.parent.parent, "Do it.", ("It is done.",))
    prepared = showing.prepare_attachments(task, sees_images)
    text = "\n".join(part for part in prepared.parts if isinstance(part, str))
    images = [Pillow.open(io.BytesIO(p.data)) for p in prepared.parts if isinstance(p, Image)]
    return text, images, dict(note.split("/", 1)[1].split(": ") for note in prepared.not_shown)


def write_pdf(file, words):
    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    page = writer.add_blank_page(200, 200)
    font = named(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page.update(named(Resources=named(Font=named(F=font))))
    content = DecodedStreamObject()
    content.set_data(f"BT /F 12 Tf ({words}) Tj ET".encode())
    page.replace_contents(content)
    writer.write(file)


def test_documents_become_text(folder):
    (folder.parent / "index.html").write_text("Not attached")
    (folder / "prices.csv").write_text("thé,3", encoding="utf-16")
    write_pdf(folder / "memo.pdf", "Ship on Friday")
    book = Workbook()
    book.active.append(["Oslo, Norway", None, 7])
    book.save(folder / "cities.xlsx")
    for name, part in [("a.docx", "word/document.xml"), ("b.pptx", "ppt/slides/slide1.xml")]:
        with zipfile.ZipFile(folder / name, "w") as archive:
            archive.writestr(part, f'<d xmlns="x"><p><t>In </t><r><t>{name}</t></r></p></d>')
    text, _, not_shown = prepare(folder)
    for words in ("thé,3", "Ship on Friday", '"Oslo, Norway",,7', "In a.docx", "In b.pptx"):
        assert words in text
    assert "Not attached" not in text
    assert set(not_shown) == {"memo.pdf", "a.docx", "b.pptx"}


def test_what_cannot_be_shown_is_listed_with_the_reason(folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    reasons = {"a.mp3": "audio", "b.mp4": "ffmpeg", "c.png": "read", "d.pdf": "read", "e": "read"}
    for name in reasons:
        (folder / name).write_bytes(b"\0\1damaged")
    write_pdf(folder / "scan.pdf", "")
    text, images, not_shown = prepare(folder)
    assert (text, images) == ("", [])
    for name, reason in {**reasons, "scan.pdf": "no text"}.items():
        assert reason in not_shown[name]


def test_annotations_come_first_and_images_are_bounded(folder):
    (folder.parent / "_annotations").mkdir()
    Pillow.new("RGB", (3136, 100)).save(folder.parent / "_annotations" / "marked.png")
    for number in range(showing.MAX_IMAGES):
        Pillow.new("P", (8, 8)).save(folder / f"{number:02}.gif")
    _, images, not_shown = prepare(folder)
    assert (len(images), images[0].size) == (showing.MAX_IMAGES, (1568, 50))
    assert list(not_shown) == ["11.gif"]
    _, images, not_shown = prepare(folder, sees_images=False)
    assert images == []
    assert "cannot see" in not_shown["marked.png"]


def test_long_text_is_cut_and_bounded_in_total(folder):
    for name in "abcd":
        (folder / name).write_text("語" * 100_000, encoding="utf-8")
    text, _, not_shown = prepare(folder)
    assert showing.MAX_CHARACTERS - 100 < text.count("語") <= showing.MAX_CHARACTERS
    assert "cut after 40,000" in not_shown["a"]
    assert "room" in not_shown["d"]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.avi"])
def test_a_video_becomes_frames_from_different_moments(folder, name):
    source = ["-f", "lavfi", "-i", "testsrc=duration=2:size=64x48:rate=10"]
    subprocess.run(["ffmpeg", "-v", "error", *source, folder / name], check=True)
    _, images, not_shown = prepare(folder)
    assert len({image.tobytes() for image in images}) == 4
    assert "only still frames" in not_shown[name]
