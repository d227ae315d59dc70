"""A shell script that downloads models on another machine, such as a rented pod."""

import shlex
from pathlib import PurePosixPath

from .plan import PlanItem, links_of

# curl keeps the token from other hosts. It gets it on standard input, where other users cannot see it.
_START = r"""#!/bin/sh
failed=0
get() { # URL FILE SHA256 TOKEN
  if [ -e "$2" ]; then printf 'Left as it is: %s\n' "$2"; return; fi
  mkdir -p -- "$(dirname -- "$2")" &&
    { [ -z "$4" ] || printf 'Authorization: Bearer %s\n' "$4"; } |
    curl --fail --location --globoff --proto-redir =https --retry 5 --continue-at - \
      --header @- --output "$2.part" --url "$1" ||
    { failed=1; return; }
  if [ -n "$3" ] && [ "$(sha256sum <"$2.part" | cut -c 1-64)" != "$3" ]; then
    printf 'Wrong SHA-256: %s\n' "$2"; rm -- "$2.part"; failed=1; return
  fi
  mv -n -- "$2.part" "$2"
}"""


def for_items(models: list[PlanItem], commands: list[str]) -> str:
    lines = []
    for item in models:
        link = links_of(item)[0]
        token = f'"${link.token_variable}"' if link.token_variable else "''"
        lines.append(f"{shlex.join(['get', link.url, str(PurePosixPath(item.path or '')), item.sha256 or ''])} {token}")
    return "\n".join([_START, *lines, *(f"{command} || failed=1" for command in commands), 'exit "$failed"', ""])
