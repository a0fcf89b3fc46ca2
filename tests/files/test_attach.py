"""What `files=` takes, and what it refuses."""

import io
import os

import pandas
import pytest
from IPython import display
from PIL import Image

from agentwidget import Session
from agentwidget.conversation import limits
from agentwidget.conversation.file import File
from agentwidget.errors import UsageError
from agentwidget.files.attach import artifact, attachments
from agentwidget.files.picture_size import picture_size

from .samples import PDF, figure, picture

PNG = picture()
SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 64 48"/>'


def described(values):
    return [(file.name, file.mime_type) for file in attachments(values)]


def refusal(values):
    session = Session(lambda messages: "Sent")
    with pytest.raises(UsageError) as raised:
        session.ask("Look", files=values)
    assert session.turns == []
    return str(raised.value)


def test_paths_bytes_and_open_files_go_as_they_are(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (path := tmp_path / "Plot.PNG").write_bytes(PNG)
    (written := io.BytesIO()).write(PNG)
    with path.open("rb") as opened:
        for value in (path, str(path), "~/Plot.PNG", PNG, bytearray(PNG), opened, written):
            for given in (value, [value], iter([value])):
                (file,) = attachments(given)
                assert (file.mime_type, file.data) == ("image/png", PNG)
    assert written.tell() == len(PNG)
    assert described([path, PNG, PDF, b"words", b"\0\xff"]) == [
        ("Plot.PNG", "image/png"),
        ("image.png", "image/png"),
        ("file.pdf", "application/pdf"),
        ("file.txt", "text/plain"),
        ("file.bin", "application/octet-stream"),
    ]


def test_a_signature_is_not_mistaken_for_words():
    table = pandas.DataFrame({"PAR1": [1], "PAR2": [2]})
    assert described([table.to_parquet(), table.to_csv(index=False).encode(), b"ID3,BM"]) == [
        ("file.parquet", "application/vnd.apache.parquet"),
        ("file.txt", "text/plain"),
        ("file-2.txt", "text/plain"),
    ]


def test_figures_and_images_are_written_as_pictures():
    drawn = figure()
    inner = figure().subfigures(1, 2)[0].subplots()
    images = [Image.new(mode, (4, 3)) for mode in ("RGBA", "CMYK", "F", "PA")]
    for value in (drawn, drawn.axes[0], inner, display.Image(PNG), *images):
        for file in (*attachments(value), artifact(value)):
            assert file.name in ("figure.png", "image.png")
            assert Image.open(io.BytesIO(file.data)).format == "PNG"
    assert described(display.SVG(SVG)) == [("image.svg", "image/svg+xml")]
    assert artifact(PDF).name == "file.pdf"
    assert [artifact(value) for value in ("plot.png", b"words", {"a": 1}, None)] == [None] * 4


def test_a_table_keeps_its_types_in_another_turn():
    frame = pandas.DataFrame({"zip": ["01234"], "note": ["paid"]})
    (first,) = attachments({"a/orders": frame})
    assert first.name == "orders.csv" and first.schema
    assert attachments(first) == [first]


def test_a_photograph_stays_a_jpeg_and_upright(tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    (path := tmp_path / "shelf.jpeg").write_bytes(picture("JPEG", exif=exif))
    with Image.open(path) as photograph:
        (file,) = attachments(photograph)
    assert (file.name, Image.open(io.BytesIO(file.data)).size) == ("shelf.jpg", (30, 40))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_text_arrives_as_utf8(encoding):
    text = "BMI,città\r\n21,東京\r\n"
    for name in ("people.csv", "people"):
        (file,) = attachments({name: text.encode(encoding)})
        assert file.mime_type.startswith("text/") and file.data == text.encode()
    made = File.of("a.log", "text/x-log", text.encode(encoding), "Cut")
    assert attachments(made) == [File.of("a.log", "text/x-log", text.encode(), "Cut")]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.png", b"", "is empty"),
        ("a.txt", b"\xef\xbb\xbf", "is empty"),
        ("a", b"", "is empty"),
        ("a.png", b"<html>Sign in</html>", "not a PNG image"),
        ("a.png", picture("JPEG"), "it is a JPEG image"),
        ("a.png", PNG[:-20], "cut short"),
        ("a.jpg", picture("JPEG")[:-20], "cut short"),
        ("a.webp", picture("WEBP")[:-20], "cut short"),
        ("a.pdf", PNG, "not a PDF"),
        ("a.csv", PDF, "it is a PDF"),
        ("a.xlsx", b"a,b\n", "not an Excel workbook"),
        ("a.svg", b"<html></html>", "no <svg>"),
        ("a.csv", "a\ncafé\n".encode("cp1252"), "UTF-8 text, from line 2"),
        ("a.txt", "words".encode("utf-16-le"), "UTF-16 with no byte-order mark"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    said = refusal([PNG, tmp_path / name])
    assert said.startswith(name) and cause in said


def test_what_cannot_be_read_is_refused(tmp_path):
    os.mkfifo(tmp_path / "queue")
    (closed := io.BytesIO(PNG)).close()
    broken = figure()
    broken.suptitle(r"$\nonsense$")
    assert "no file" in refusal(tmp_path / "gone.png")
    assert "no file" in refusal("~$report.xlsx")
    assert "is a folder" in refusal(tmp_path)
    assert "is a pipe" in refusal(tmp_path / "queue")
    assert "cannot be read" in refusal("a\0b")
    assert "closed file" in refusal(closed)
    assert "URL is not fetched" in refusal("http://127.0.0.1/plot.png")
    assert "not fetched" in refusal(display.Image(url="http://127.0.0.1/plot.png"))
    assert "cannot be drawn" in refusal(broken)
    assert "type int" in refusal([3])
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe, os.fdopen(writing, "wb"):
        assert "is a pipe" in refusal(pipe)


def test_the_limits_hold_before_anything_is_read(tmp_path):
    class Unread(io.FileIO):
        def read(self, size=-1):
            raise AssertionError("It was read")

    assert len(attachments(PDF.ljust(20 * 2**20))[0].data) == 20 * 2**20
    (path := tmp_path / "large.pdf").touch()
    os.truncate(path, limits.FILE_BYTES + 1)
    assert "large.pdf is too large: it has 25.1 MB, and the limit is 25 MB" in refusal(path)
    with Unread(path) as file:
        assert "25 MB a file" in refusal(file)
        os.truncate(path, limits.FILE_BYTES)
        assert "75 MB a prompt" in refusal([file] * 4)


def test_names_are_safe_and_tell_files_apart():
    names = ["../../.bashrc", "C:\\a\\b?.txt", "txt\u202e.exe\n", "nul.txt", "..", "\ud800"]
    safe = ["bashrc", "b_.txt", "txt_.exe_", "_nul.txt", "file", "_"]
    assert [file.name for file in attachments(dict.fromkeys(names, b"x"))] == safe
    (long,) = attachments({"表" * 300 + ".csv": b"x"})
    assert long.name.endswith("表.csv") and len(long.name.encode()) <= 200
    files = attachments([PNG, picture(size=(1, 1)), PNG])
    assert [file.name for file in files] == ["image.png", "image-2.png", "image.png"]
    assert described({"sales": figure()}) == described({"sales.png": PNG})


def test_a_pictures_size_is_read_from_its_header():
    forms = [("PNG", {}), ("GIF", {}), ("JPEG", {}), ("JPEG", {"progressive": True})]
    forms += [("WEBP", {}), ("WEBP", {"lossless": True}), ("WEBP", {"xmp": b"<x/>"})]
    for format, options in forms:
        data, kind = picture(format, (301, 77), **options), f"image/{format.lower()}"
        assert picture_size(kind, data) == (301, 77)
        assert picture_size(kind, data[:9]) is None
    assert picture_size("image/svg+xml", SVG.encode()) == (64, 48)
    figure().savefig(drawn := io.BytesIO(), format="svg")
    assert picture_size("image/svg+xml", drawn.getvalue()) == (192, 96)
