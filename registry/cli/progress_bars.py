"""Progress is shown as bars on a terminal, and as plain lines elsewhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress

from ..bundle.fields import one_line
from .output import console_for, say


@contextmanager
def progress_bar(of_bytes: bool = False) -> Iterator[Callable[[str, int, int | None], None]]:
    """Yield a function that shows a job's progress: as a bar on a terminal, and elsewhere as a line for each stage."""
    console = console_for(stderr=True)
    amount = progress.DownloadColumn() if of_bytes else progress.MofNCompleteColumn()
    columns = (progress.TextColumn("{task.description}", markup=False), progress.BarColumn(), amount)
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None)
        stages: set[str] = set()

        def report(stage: str, completed: int, total: int | None) -> None:
            if not console.is_terminal and not of_bytes and stage not in stages:
                say(f"{stage}…", stderr=True)
            stages.add(stage)
            bar.update(task, description=one_line(stage), completed=completed, total=total)

        yield report


@contextmanager
def download_bars() -> Iterator[Callable[[str, int, int | None], None]]:
    """Yield a function that shows each file's progress: as a bar on a terminal, and elsewhere as one line."""
    console = console_for(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
    )
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:

        def report(activity: str, completed: int, total: int | None) -> None:
            if activity not in tasks:
                tasks[activity] = bars.add_task(one_line(activity), total=total)
                if not console.is_terminal:
                    say(f"{activity}…", stderr=True)
            bars.update(tasks[activity], completed=completed, total=total)

        yield report
