"""A blob store that hangs, and what is locked meanwhile."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from registry.storage.blobs.file_store import FileStore


@contextmanager
def hanging(monkeypatch, job):
    """Runs `job` up to its first write of a blob, which hangs until the block ends. Gives its future."""
    reached, go_on, put = threading.Event(), threading.Event(), FileStore.put

    def hang(*arguments):
        reached.set()
        go_on.wait(60)
        put(*arguments)

    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as thread:
        patch.setattr(FileStore, "put", hang)
        future = thread.submit(job)
        try:
            assert reached.wait(60)
            yield future
        finally:
            go_on.set()


def row_locks(site):
    """A transaction gets an id when it first locks or changes a row. The sweep's last only a moment."""
    return site.sql(
        """SELECT query FROM pg_stat_activity
           WHERE datname = current_database() AND state = 'idle in transaction' AND backend_xid IS NOT NULL"""
    )
