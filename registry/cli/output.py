"""Everything printed passes through here, so that a creator's text is never markup or an escape sequence."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..bundle.fields import one_line, printable

_PIPE_WIDTH = 240
_UNESCAPED_CONTROL = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def console_for(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _PIPE_WIDTH
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def say(text: str = "", style: str = "", stderr: bool = False) -> None:
    console_for(stderr).print(Text(printable(text), style=style), soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Warning: {one_line(warning)}", "yellow", stderr=True)


def print_json(value: Any) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2)
    escaped = _UNESCAPED_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    click.echo(escaped.encode())


def done(as_json: bool, sentence: str, **facts: Any) -> None:
    """Report that a command has succeeded: by its `facts` as JSON, or else by the sentence."""
    if as_json:
        print_json({"ok": True, **facts})
    else:
        say(sentence)


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]], stderr: bool = False) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(*map(_cell, row))
    console_for(stderr).print(grid)


def _cell(value: Any) -> Text:
    if value is None:
        return Text("")
    return Text(one_line(str(value)))


def date(seconds: int | None) -> str:
    if not seconds:
        return ""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M")


def can_ask() -> bool:
    """Return whether there is a terminal on which the user can answer."""
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    if sys.platform == "win32":  # where NUL passes for a terminal
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdin.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


def ask_secret(what: str) -> str:
    """Read a secret, unseen on a terminal, or else from standard input."""
    if can_ask():
        return str(click.prompt(what, hide_input=True, err=True))
    return sys.stdin.read(1024)


def confirm(question: str) -> None:
    """Stop the command unless the user says yes."""
    if not click.confirm(one_line(question), err=True):
        raise click.ClickException("nothing was changed")
