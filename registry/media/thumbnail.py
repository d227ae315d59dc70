"""Pictures are opened and shrunk here. A thumbnail is encoded anew, so no metadata or trailing bytes survive."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError, WebPImagePlugin

from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_PICTURE_EDGE, MAX_PIXELS, MAX_THUMBNAIL_BYTES, THUMBNAIL_EDGE
from ..bundle.sizes import in_mib
from .picture_layout import check_exif, check_layout

# These are imported by name, or each new worker process would import all of Pillow's formats to find them.
_READERS = (PngImagePlugin.PngImageFile, JpegImagePlugin.JpegImageFile, WebPImagePlugin.WebPImageFile)
STILL_FORMATS = tuple(str(reader.format) for reader in _READERS)
_TARGET_BYTES = 100_000
_TURNS_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@contextmanager
def open_image(raw: bytes, what: str, formats: Sequence[str] = STILL_FORMATS) -> Iterator[Image.Image]:
    """Open an image of a bounded size. Decoding failures inside the block become `InvalidApp` too."""
    too_many_pixels = InvalidApp(f"{what} has more than {MAX_PIXELS // 10**6} megapixels")
    check_layout(raw, what)
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(raw), formats=list(formats))
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise too_many_pixels
            if max(image.size) > MAX_PICTURE_EDGE:  # each row costs memory of its own, however narrow
                raise InvalidApp(f"{what} has a side of more than {MAX_PICTURE_EDGE:,} pixels")
            check_exif(image.info.get("exif", b""), what)
            yield image
    except Image.DecompressionBombError:
        raise too_many_pixels from None
    except UnidentifiedImageError:
        raise InvalidApp(f"{what} is not a PNG, JPEG or WebP image") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise InvalidApp(f"{what} is a damaged image that cannot be decoded") from None


def make_thumbnail(raw: bytes) -> bytes:
    """Return an upright WebP of the first frame, sized for a card."""
    with open_image(raw, "the thumbnail") as image:
        return as_webp(shrink(image, THUMBNAIL_EDGE))


def shrink(image: Image.Image, edge: int) -> Image.Image:
    """Return the image within `edge` pixels: upright, in true colour and without metadata. It may use up `image`."""
    image.draft("RGB", (2 * edge, 2 * edge))
    small = _in_true_colour(image)
    small.thumbnail((edge, edge), Image.Resampling.LANCZOS)
    upright = _turn_upright(small)
    upright.info.clear()
    return upright


def as_webp(image: Image.Image, target_bytes: int = _TARGET_BYTES) -> bytes:
    """Encode the image at the best of three qualities that fits `target_bytes`, or else at the lowest."""
    for quality in (82, 65, 45):
        encoded = io.BytesIO()
        image.save(encoded, "WEBP", quality=quality)
        if encoded.tell() <= target_bytes:
            break
    return encoded.getvalue()


def is_thumbnail(raw: bytes) -> bool:
    """Say whether the picture is already as `make_thumbnail` would leave it."""
    with open_image(raw, "the thumbnail") as image:
        if image.format != "WEBP" or max(image.size) > THUMBNAIL_EDGE:
            return False
        has_metadata = "exif" in image.info or "xmp" in image.info
        declared_size = 8 + int.from_bytes(raw[4:8], "little")
        return not has_metadata and len(raw) == declared_size


def decode_thumbnail(value: Any) -> bytes | None:
    """Return the bytes of a `thumbnail_b64` field, which may be a data: URL."""
    if value is None or value == "":
        return None
    if not isinstance(value, str):
        raise InvalidApp("thumbnail_b64 must be base64 text")
    return decode_base64(value, "the thumbnail", MAX_THUMBNAIL_BYTES)


def decode_base64(value: str, what: str, limit: int) -> bytes:
    """Decode base64 or a data: URL to at most `limit` bytes. White space and missing padding are forgiven."""
    if value.startswith("data:"):
        value = value.partition(",")[2]
    encoded = value.translate(str.maketrans("", "", " \t\r\n")).rstrip("=")
    if len(encoded) * 3 // 4 > limit:
        raise InvalidApp(f"{what} is larger than {in_mib(limit)}")
    padding = "=" * (-len(encoded) % 4)
    try:
        return base64.b64decode(encoded + padding, validate=True)
    except ValueError:
        raise InvalidApp(f"{what} is not valid base64") from None


def media_type(raw: bytes) -> str:
    with open_image(raw, "the thumbnail") as image:
        return image.get_format_mimetype() or ""  # type: ignore[attr-defined]


def orientation(image: Image.Image, what: str) -> Any:
    """Return the picture's EXIF orientation, whatever that tag holds."""
    image.load()  # a PNG can have its EXIF after its pixels
    exif = image.info.get("exif")
    if not exif:  # or as text: three lines of heading, and then hex
        profile = image.info.get("Raw profile type exif", "")
        exif = bytes.fromhex(profile.split("\n", 3)[-1])
    check_exif(exif, what)
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _turn_upright(image: Image.Image) -> Image.Image:
    """This avoids Pillow's `exif_transpose`, which reads every directory of tags in order to write them again."""
    turn = _TURNS_BY_ORIENTATION.get(orientation(image, "the thumbnail"))
    if turn is None:
        return image.copy()
    return image.transpose(turn)


def _in_true_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip to white
        image = image.point(lambda level: level / 256).convert("L")
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode == mode:
        return image
    return image.convert(mode)
