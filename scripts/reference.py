"""Writes the generated parts of docs/reference from the code: commands, settings and routes. `make docs` runs it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
from pydantic.fields import FieldInfo

from registry.api import openapi
from registry.cli import comfy_apps
from registry.services.settings import PREFIX, Rate, Settings

FOLDER = Path(__file__).resolve().parent.parent / "docs/reference"
MARKER = "<!-- `make docs` writes the rest of this page. -->\n"
# The page names these once, above its list.
COMMON_OPTIONS = {"--json", "--registry", "--comfyui", "--apps-dir", "--data-dir"}


def current_pages() -> dict[Path, str]:
    """Return each page as it should be: its own introduction, and then what the code says."""
    generated = {"cli.md": command_lines(), "settings.md": setting_lines(), "routes.md": route_lines()}
    pages = {}
    for name, lines in generated.items():
        path = FOLDER / name
        introduction = path.read_text(encoding="utf-8").partition(MARKER)[0]
        pages[path] = introduction + MARKER + "\n" + "\n".join(lines).strip() + "\n"
    return pages


def command_lines() -> Iterator[str]:
    commands = dict(all_commands(comfy_apps))
    operator_names = [name for name in commands if name.split()[0] in ("serve", "admin")]
    user_names = [name for name in commands if name not in operator_names]
    for heading, names in (("For users and creators", user_names), ("For operators", operator_names)):
        yield f"\n## {heading}\n"
        for name in names:
            yield describe_command(name, commands[name])


def all_commands(group: click.Group, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from all_commands(command, f"{prefix}{name} ")
        elif command is not None:
            yield prefix + name, command


def describe_command(name: str, command: click.Command) -> str:
    context = click.Context(command)
    usage = [name]
    flags = []
    for parameter in command.params:
        usage += parameter.get_usage_pieces(context)
        if isinstance(parameter, click.Option) and COMMON_OPTIONS.isdisjoint(parameter.opts):
            flags.append("/".join([max(parameter.opts, key=len), *parameter.secondary_opts]))
    first_paragraph = (command.help or "").split("\n\n")[0]
    summary = " ".join(first_paragraph.split()).replace("<", r"\<")
    line = f"- **`{' '.join(usage)}`** {summary}"
    if flags:
        line += f" `{' '.join(flags)}`"
    return line


def setting_lines() -> Iterator[str]:
    yield "| Variable | Default | Meaning |"
    yield "|---|---|---|"
    for name, field in Settings.model_fields.items():
        if not field.description:
            raise ValueError(f"the setting {name} has no description")
        meaning = " ".join(field.description.split())
        yield f"| `{PREFIX}{name.upper()}` | {describe_default(field)} | {meaning} |"


def describe_default(field: FieldInfo) -> str:
    """Return the default as it would be typed. One that depends on the machine is left to the description."""
    default = field.default
    if field.default_factory or default in (None, "", []):
        return ""
    if isinstance(default, bool):
        return "`on`" if default else "`off`"
    if isinstance(default, Rate):
        return f"`{default.burst}/{default.seconds}`"
    return f"`{default}`"


def route_lines() -> Iterator[str]:
    sections = defaultdict(list)
    for path, operations in openapi.document()["paths"].items():
        for method, operation in operations.items():
            security = operation.get("security") or []
            mark = ""
            if {"owner": []} in security:
                mark = " (*key*)"
            if {"moderator": []} in security:
                mark = " (*token*)"
            sections[operation["tags"][0]].append(f"- `{method.upper()} {path}`{mark}: {operation['summary']}")
    for heading, lines in sections.items():
        yield f"\n## {heading}\n"
        yield from lines


if __name__ == "__main__":
    for page, text in current_pages().items():
        page.write_text(text, encoding="utf-8")
