"""Times the history's operations when it is nearly empty, and when it holds 10,000 runs."""

import statistics
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from registry.comfyui.jobs import JobHistory, new_id
from registry.local.history import database
from registry.local.history.records import RunRecord, UsedValue

SIZES = (50, 10_000)
REPEATS = 50
_APPS = [str(uuid.uuid4()) for _ in range(20)]


def main() -> None:
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            _measure(Path(name), size)


def _measure(root: Path, size: int) -> None:
    records = [_record(number) for number in range(size)]
    database.add(root, records)
    print(f"{size:,} runs, {(root / database.FILE).stat().st_size / 1e6:.1f} MB")
    operations: dict[str, Callable[[], object]] = {
        "list 50": lambda: [run.as_json() for run in database.page(root, None, None, None, 50).runs],
        "list 50 for an agent": lambda: [run.as_json() for run in database.page(root, _APPS, None, None, 50).runs],
        "list an app without runs": lambda: database.page(root, ["none"], None, None, 50),
        "open the oldest": lambda: database.find(root, records[0].prompt_id),
        "find the unfinished": lambda: database.unfinished(root),
        "record one": lambda: database.add(root, [_record(0)]),
    }
    for name, operation in operations.items():
        print(f"  {name}: {statistics.median(_milliseconds(operation) for _ in range(REPEATS)):.1f} ms")


def _record(number: int) -> RunRecord:
    used = [UsedValue(f"{node}.text", f"Input {node}", "a cat on a roof " * 4, "given") for node in range(8)]
    record = RunRecord(new_id(), _APPS[number % len(_APPS)], used=used)
    image = {"filename": f"ComfyUI_{number:05}_.png", "subfolder": "", "type": "output"}
    record.end(JobHistory({"9": {"images": [image]}}, {"status_str": "success"}, {}))
    return record


def _milliseconds(operation: Callable[[], object]) -> float:
    began = time.perf_counter()
    operation()
    return (time.perf_counter() - began) * 1000


if __name__ == "__main__":
    main()
