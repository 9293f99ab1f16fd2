"""Files as users bring them, made when a test asks."""

import io
import random
import struct
import zipfile
import zlib

from PIL import ExifTags, Image
from pypdf import PdfWriter
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

MIB = 1 << 20


def encoded(picture, format="PNG", **options):
    picture.save(out := io.BytesIO(), format, **options)
    return out.getvalue()


def image(size=(40, 20), format="PNG", mode="RGB", **options):
    """Red on the left and blue on the right."""
    picture = Image.new("RGB", size, "blue")
    picture.paste("red", (0, 0, size[0] // 2, size[1]))
    return encoded(picture.convert(mode), format, **options)


def colours(picture):
    """Of the upper left and the lower right."""
    pixels = [picture.convert("RGB").getpixel((picture.width * n // 4, picture.height * n // 4)) for n in (1, 3)]
    names = {(1, 0, 0): "red", (0, 0, 1): "blue", (1, 1, 1): "white"}
    return [names.get(tuple(round(level / 255) for level in pixel), pixel) for pixel in pixels]


def held_upright():
    """The EXIF of a phone that was turned, so that the sensor's left is the top."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.Make] = "Telltale Phones"
    return exif


def noise(size):
    return random.Random(0).randbytes(size)


def motion_photo():
    """20 MB: twelve megapixels, and the video that a phone puts after them."""
    return (image((4000, 3000), "JPEG", quality=95, exif=held_upright()) + noise(20_000_000))[:20_000_000]


def png_that_claims(width, height):
    png = image()
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def pdf(*pages):
    """A page is its text, or None for a scanned one."""
    canvas = Canvas(out := io.BytesIO(), invariant=True)
    for page in pages:
        if page is None:
            canvas.drawImage(ImageReader(io.BytesIO(image())), 0, 0)
        else:
            canvas.drawString(50, 700, page)
        canvas.showPage()
    canvas.save()
    return out.getvalue()


def blank_pdf(pages):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(100, 100)
    writer.write(out := io.BytesIO())
    return out.getvalue()


def encrypted(document, password):
    """With an empty password it opens, and only forbids changes."""
    writer = PdfWriter(clone_from=io.BytesIO(document))
    writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(out := io.BytesIO())
    return out.getvalue()


def docx():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "<document/>")
    return out.getvalue()
