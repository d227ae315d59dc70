"""Worker processes, in which all work on strangers' bytes is done within a budget of CPU time and memory.

`pool` is the server's side and `worker` the worker's. They talk in `messages`, and `fork_server` starts each worker.
"""
