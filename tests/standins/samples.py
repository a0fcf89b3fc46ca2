"""Small real files."""

import base64
import io
import random

from PIL import Image


def picture(side=4, format="PNG", seed=0):
    """Noise, so a PNG of it has about three bytes for each pixel."""
    pixels, file = random.Random(seed).randbytes(3 * side * side), io.BytesIO()
    Image.frombytes("RGB", (side, side), pixels).save(file, format, compress_level=0)
    return file.getvalue()


PNG = picture()
PNG_BASE64 = base64.b64encode(PNG).decode()
PNG_URL = f"data:image/png;base64,{PNG_BASE64}"
PDF = b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"
