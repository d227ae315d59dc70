"""Runs `comfy-apps` in its own process, forked from one that has done the imports, which are most of its time."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_COMMANDS = ["local_apps", "publishing", "runs", "setup", "locks", "admin.operations", "admin.moderation"]
_CONTEXT.set_forkserver_preload([f"registry.cli.{module}" for module in _COMMANDS])


def run(arguments, env, timeout, input="", stdin=None, cwd=None):
    """As `subprocess.run` with text captured. `stdin` is a terminal's descriptor."""
    with tempfile.TemporaryDirectory() as folder:
        typed, *printed = (Path(folder, name) for name in ("in", "out", "err"))
        typed.write_bytes(input.encode())
        streams = [typed if stdin is None else os.ttyname(stdin), *printed]
        process = _CONTEXT.Process(target=_main, args=(arguments, env, cwd or Path.cwd(), streams))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        return subprocess.CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in printed))


def _main(arguments, env, cwd, streams):
    from registry.cli import main

    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY | os.O_NOCTTY), number)
    sys.stdin, sys.argv = open(0, closefd=False), ["comfy-apps", *arguments]  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    main()
