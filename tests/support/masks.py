"""An app that paints its picture blue wherever it is masked, and pictures and masks for it."""

import io
import uuid

from PIL import Image

from .builders import node, opened

GREEN, BLUE = (0, 255, 0), (0, 0, 255)
SIZE = (64, 32)
QUARTERS = {"top left": (0, 0), "top right": (1, 0), "bottom left": (0, 1), "bottom right": (1, 1)}


def filler(mask=("1", 1)):
    """Its prefix is new each time, so that no test is answered from another's cached run."""
    sources = {"destination": ["1", 0], "source": ["2", 0], "mask": list(mask)}
    return {
        "1": node("LoadImage", image="absent.png"),
        "2": node("EmptyImage", width=8, height=8, batch_size=1, color=0x0000FF),
        "3": node("ImageCompositeMasked", **sources, x=0, y=0, resize_source=True),
        "4": node("SaveImage", images=["3", 0], filename_prefix=f"filled-{uuid.uuid4().hex[:8]}"),
    }


def add_filler(comfy):
    return comfy.add("Filler", filler(), [(1, "image", "photo"), (2, "color", "colour")])


def add_filler_with_mask_loader(comfy, channel):
    prompt = filler(mask=("5", 0)) | {"5": node("LoadImageMask", image="absent-mask.png", channel=channel)}
    return comfy.add("Filler", prompt, [(1, "image", "photo"), (5, "image", "area")])


def encoded(image, kind="PNG", **options):
    image.save(out := io.BytesIO(), kind, **options)
    return out.getvalue()


def white_in(quarter, size=SIZE, mode="L", background="black", colour="white"):
    image = Image.new(mode, size, background)
    left, top = (step * side // 2 for step, side in zip(QUARTERS[quarter], size, strict=True))
    image.paste(colour, (left, top, left + size[0] // 2, top + size[1] // 2))
    return image


def mask(quarter, size=SIZE):
    return encoded(white_in(quarter, size))


def photo(size=SIZE, mode="RGB"):
    return encoded(Image.new(mode, size, GREEN))


def turned_photo(size=SIZE):
    """A JPEG that is stored on its side, as a phone's is, and is shown in `size`."""
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(Image.new("RGB", size[::-1], GREEN), "JPEG", exif=exif)


def with_hole(quarter):
    return encoded(white_in(quarter, mode="RGBA", background=(*GREEN, 255), colour=(*GREEN, 0)))


def filled_quarters(content, size=SIZE):
    """Gives the quarters of an output whose middles are blue. The others must be the photo's green."""
    image = opened(content).convert("RGB")
    assert image.size == size
    filled = []
    for quarter, steps in QUARTERS.items():
        middle = tuple((2 * step + 1) * side // 4 for step, side in zip(steps, size, strict=True))
        colour = tuple(round(value / 15) * 15 for value in image.getpixel(middle))  # a JPEG is a little off
        assert colour in (GREEN, BLUE), (quarter, colour)
        if colour == BLUE:
            filled.append(quarter)
    return filled
