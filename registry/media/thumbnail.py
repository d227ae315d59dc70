"""Thumbnails are always decoded and encoded anew, so no metadata or trailing bytes survive."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError, WebPImagePlugin

from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_PICTURE_EDGE, MAX_PIXELS, MAX_THUMBNAIL_BYTES, THUMBNAIL_EDGE
from .picture_layout import check_exif, check_layout

# Imported by name, or each new helper would import all of Pillow's formats to find them.
_READERS = (PngImagePlugin.PngImageFile, JpegImagePlugin.JpegImageFile, WebPImagePlugin.WebPImageFile)
_FORMATS = tuple(str(reader.format) for reader in _READERS)
_TARGET_BYTES = 100_000
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@contextmanager
def open_image(raw: bytes, what: str, formats: Sequence[str] = _FORMATS) -> Iterator[Image.Image]:
    """Open an image of a bounded size. Decoding failures inside the block become `InvalidApp` too."""
    too_many = InvalidApp(f"{what} has more than {MAX_PIXELS // 10**6} megapixels")
    check_layout(raw, what)
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(raw), formats=list(formats))
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise too_many
            if max(image.size) > MAX_PICTURE_EDGE:  # each row costs memory of its own, however narrow
                raise InvalidApp(f"{what} has a side of more than {MAX_PICTURE_EDGE:,} pixels")
            check_exif(image.info.get("exif", b""), what)
            yield image
    except Image.DecompressionBombError:
        raise too_many from None
    except UnidentifiedImageError:
        raise InvalidApp(f"{what} is not a PNG, JPEG or WebP image") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise InvalidApp(f"{what} is a damaged image that cannot be decoded") from None


def make_thumbnail(raw: bytes) -> bytes:
    """An upright WebP of the first frame, sized for a card."""
    with open_image(raw, "the thumbnail") as image:
        return as_webp(shrunk(image, THUMBNAIL_EDGE))


def shrunk(image: Image.Image, edge: int) -> Image.Image:
    """Upright, in true colour and without metadata. It may use up `image`."""
    image.draft("RGB", (2 * edge, 2 * edge))
    small = _true_colour(image)
    small.thumbnail((edge, edge), Image.Resampling.LANCZOS)
    upright = _upright(small)
    upright.info.clear()
    return upright


def as_webp(image: Image.Image, target_bytes: int = _TARGET_BYTES) -> bytes:
    for quality in (82, 65, 45):
        encoded = io.BytesIO()
        image.save(encoded, "WEBP", quality=quality)
        if encoded.tell() <= target_bytes:
            break
    return encoded.getvalue()


def is_thumbnail(raw: bytes) -> bool:
    """Whether it is already as `make_thumbnail` would leave it."""
    with open_image(raw, "the thumbnail") as image:
        bare = not image.info.keys() & {"exif", "xmp"} and len(raw) == 8 + int.from_bytes(raw[4:8], "little")
        return image.format == "WEBP" and max(image.size) <= THUMBNAIL_EDGE and bare


def decode_thumbnail(value: Any) -> bytes | None:
    """The bytes of a `thumbnail_b64` field, which may be a data: URL."""
    if value is None or value == "":
        return None
    if not isinstance(value, str):
        raise InvalidApp("thumbnail_b64 must be base64 text")
    return decode_base64(value, "the thumbnail", MAX_THUMBNAIL_BYTES)


def decode_base64(value: str, what: str, limit: int) -> bytes:
    encoded = value.partition(",")[2] if value.startswith("data:") else value
    encoded = encoded.translate(dict.fromkeys(b" \t\r\n")).rstrip("=")
    if len(encoded) * 3 // 4 > limit:
        raise InvalidApp(f"{what} is larger than {limit >> 20} MiB")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        raise InvalidApp(f"{what} is not valid base64") from None


def media_type(raw: bytes) -> str:
    with open_image(raw, "the thumbnail") as image:
        return image.get_format_mimetype() or ""  # type: ignore[attr-defined]


def orientation(image: Image.Image, what: str) -> Any:
    """Its EXIF tag, whatever that holds."""
    image.load()
    exif = image.info.get("exif") or bytes.fromhex(image.info.get("Raw profile type exif", "").split("\n", 3)[-1])
    check_exif(exif, what)  # a PNG can have it after its pixels, or as text
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _upright(image: Image.Image) -> Image.Image:
    """Not Pillow's `exif_transpose`, which reads every directory of tags in order to write them again."""
    turn = _TURNS.get(orientation(image, "the thumbnail"))
    return image.copy() if turn is None else image.transpose(turn)


def _true_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip to white
        image = image.point(lambda level: level / 256).convert("L")
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)
