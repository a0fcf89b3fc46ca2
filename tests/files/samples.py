"""Small files as real libraries write them."""

import io

from matplotlib.figure import Figure
from PIL import Image

PDF = b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"


def picture(format="PNG", size=(40, 30), mode="RGB", **options):
    buffer = io.BytesIO()
    Image.new(mode, size, "teal").save(buffer, format, **options)
    return buffer.getvalue()


def figure():
    made = Figure(figsize=(2, 1))
    made.subplots().set_axis_off()
    return made
