"""A link is shown as a QR code, for a phone's camera."""

import io

import segno


def svg_data_uri(text: str) -> str:
    return str(segno.make_qr(text).svg_data_uri(scale=5, light="#fff"))


def for_terminal(text: str) -> str:
    """Return the code in block characters, which are to be shown white on black."""
    drawing = io.StringIO()
    segno.make_qr(text).terminal(drawing, compact=True, border=2)
    return drawing.getvalue().rstrip("\n")
