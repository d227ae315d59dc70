"""Puts a mask into a picture as its transparency, and reads it from there. In a mask, white is what changes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image, ImageChops, ImageOps

from ..bundle.errors import InvalidApp

_PAINTING_EDGE = 2048  # the longest side of what a browser paints on; a phone's canvas holds little more
_BANDS = {"red": "R", "green": "G", "blue": "B"}


def has_mask(raw: bytes, channel: str, what: str) -> bool:
    """Say whether a loader that reads this channel would find anything masked in a picture."""
    with _opened(raw, what) as picture:
        if channel == "alpha" and not picture.has_transparency_data:
            return False
        return _mask_in(_upright(picture), channel).getbbox() is not None


def with_mask(raw_picture: bytes | None, raw_mask: bytes, channel: str, what: str) -> bytes:
    """Return an upright PNG from which a loader reads this mask. The colours under the mask are kept."""
    mask = _read_mask(raw_mask, f"the mask for {what}")
    if channel != "alpha":
        return _encoded(mask.convert("RGB"), "PNG")
    if raw_picture is None:
        picture = Image.new("RGB", mask.size)
    else:
        with _opened(raw_picture, what) as original:
            # The further frames of a camera's JPEG are previews and depth maps.
            if getattr(original, "is_animated", False) and original.format != "MPO":
                raise InvalidApp(f"{what} is an animation, and a mask goes with a still picture")
            picture = _upright(original).convert("RGB")
    picture.putalpha(ImageChops.invert(_fitted(mask, picture.size, what)))
    return _encoded(picture, "PNG")


def backdrop(raw: bytes, what: str) -> bytes:
    """Return a picture to paint on: an upright JPEG of a bounded size, with the colours that transparency hides."""
    with _opened(raw, what) as original:
        picture = _upright(original).convert("RGB")
    picture.thumbnail((_PAINTING_EDGE, _PAINTING_EDGE))
    return _encoded(picture, "JPEG")


def own_mask(raw: bytes, channel: str, what: str) -> bytes:
    """Return the mask that a picture brings, as a PNG of its backdrop's size."""
    with _opened(raw, what) as picture:
        mask = _mask_in(_upright(picture), channel)
    mask.thumbnail((_PAINTING_EDGE, _PAINTING_EDGE))
    return _encoded(mask, "PNG")


@contextmanager
def _opened(raw: bytes, what: str) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(raw)) as image:
            yield image
    except InvalidApp:
        raise
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError):
        raise InvalidApp(f"{what} is not an image that can be read") from None


def _upright(image: Image.Image) -> Image.Image:
    """Return an image as viewers show it, in RGBA."""
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):  # Pillow would clip 16 bits of grey, not scale them
        upright = upright.convert("I").point(lambda value: value / 257).convert("L")
    return upright.convert("RGBA")


def _mask_in(picture: Image.Image, channel: str) -> Image.Image:
    if channel == "alpha":
        return ImageChops.invert(picture.getchannel("A"))
    return picture.getchannel(_BANDS[channel])


def _read_mask(raw: bytes, what: str) -> Image.Image:
    with _opened(raw, what) as original:
        image = _upright(original)
    # White strokes on a transparent layer are a mask too.
    mask = ImageChops.multiply(image.convert("L"), image.getchannel("A"))
    if mask.getbbox() is None:
        raise InvalidApp(f"{what} has nothing white in it, and white is what changes")
    return mask


def _fitted(mask: Image.Image, size: tuple[int, int], what: str) -> Image.Image:
    """Scale a mask to its picture. One of another shape was made for another picture."""
    width, height = size
    # A scaled side may have been rounded by a pixel.
    has_same_shape = abs(mask.width * height - mask.height * width) <= max(width, height, *mask.size)
    if not has_same_shape:
        sizes = f"it is {mask.width} × {mask.height}, and the picture is {width} × {height}"
        raise InvalidApp(f"the mask for {what} has another shape than its picture: {sizes}")
    return mask.resize(size, Image.Resampling.BILINEAR)


def _encoded(image: Image.Image, file_format: str) -> bytes:
    image.info.clear()  # such as a colour profile that was for another mode
    encoded = io.BytesIO()
    image.save(encoded, file_format, compress_level=3, quality=90)
    return encoded.getvalue()
