import io
import random
import struct
import zlib

import pytest
from PIL import Image, ImageFilter

from tests.support.builders import b64, opened, picture


def served(site, encoded):
    reply = site.get(f"/v1/apps/{site.publish(thumbnail_b64=encoded)['id']}/thumbnail")
    assert reply.headers["content-type"] == opened(reply.content).get_format_mimetype()
    return reply.content


def near(pixel, colour):
    return all(abs(a - b) < 12 for a, b in zip(pixel, colour, strict=False))


def saved(image, kind, **options):
    image.save(out := io.BytesIO(), kind, **options)
    return out.getvalue()


def claimed_png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(1000))) + chunk(b"IEND", b"")


FRAMES = {"save_all": True, "append_images": [Image.new("RGB", (64, 48), "red")]}


@pytest.mark.parametrize(
    "encoded",
    [
        b64(picture(kind="JPEG")),
        b64(picture(kind="WEBP")),
        b64(picture(kind="WEBP", **FRAMES)),
        b64(picture(**FRAMES)),
        b64(picture(kind="JPEG", mode="CMYK")),
        b64(picture(mode="RGBA")),
        "data:image/png;base64," + b64(picture()),
        b64(picture()).rstrip("=").replace("A", "\nA"),
    ],
    ids=["jpeg", "webp", "animated-webp", "animated-png", "cmyk", "alpha", "data-url", "wrapped"],
)
def test_any_usual_picture_is_accepted(shared_site, encoded):
    image = opened(served(shared_site, encoded))
    assert image.size == (64, 48) and near(image.convert("RGB").getpixel((5, 5)), (0, 128, 128))


def test_sixteen_bit_grey_keeps_its_tone(shared_site):
    image = opened(served(shared_site, b64(saved(Image.new("I;16", (8, 8), 0x8000), "PNG"))))
    assert near(image.getpixel((4, 4)), (128, 128, 128))


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_rotated_photo_is_served_upright(shared_site, mode):
    image, exif = Image.new("RGB", (2000, 1000), "blue"), Image.Exif()
    image.paste("red", (0, 0, 1000, 1000))
    exif[0x0112] = 6
    upright = opened(served(shared_site, b64(saved(image.convert(mode), "JPEG", exif=exif))))
    assert upright.size == (384, 768) and near(upright.getpixel((190, 50)), (255, 0, 0)) and not upright.getexif()


def test_an_output_image_loses_its_graphs_and_fits_a_card(shared_site):
    grain = Image.frombytes("RGB", (1200, 900), random.Random(1).randbytes(1200 * 900 * 3))
    exif = Image.Exif()
    exif[0x0110] = "prompt:PRIVATE"
    for original in (
        picture((1200, 900), text={"prompt": "PRIVATE", "workflow": "PRIVATE"}) + b"PRIVATE",
        saved(grain.filter(ImageFilter.GaussianBlur(1)), "WEBP", exif=exif, quality=95),
    ):
        thumbnail = served(shared_site, b64(original))
        assert b"PRIVATE" not in thumbnail and opened(thumbnail).size == (768, 576) and len(thumbnail) < 100_000


@pytest.mark.parametrize(
    ("encoded", "cause"),
    [
        (b64(claimed_png(12_000, 12_000)), "megapixels"),
        (b64(claimed_png(60_000, 60_000)), "megapixels"),
        (b64(b'<svg xmlns="http://www.w3.org/2000/svg"/>'), "not a PNG, JPEG or WebP"),
        (b64(picture()[:-40]), "damaged"),
        (b64(picture() + bytes(5 * 2**20)), "5 MiB"),
        ("not base64!", "base64"),
        (7, "base64"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_a_bad_thumbnail_is_refused_and_the_live_version_is_untouched(shared_site, encoded, cause):
    app_id = shared_site.publish(thumbnail_b64=b64(picture()))["id"]

    def state():
        return [shared_site.get(f"/v1/apps/{app_id}{part}").content for part in ("", "/bundle", "/thumbnail")]

    before = state()
    reply = shared_site.try_publish(id=app_id, description="changed", thumbnail_b64=encoded)
    assert (reply.status_code, cause in reply.json()["error"]) == (400, True)
    assert state() == before
