"""A small process that stands between an environment's process, the owner, and its engine.

Left to itself, ViZDoom's engine writes into the working directory, and outlives a killed owner
along with its shared memory. The keeper runs it in a folder of its own and clears up whichever
of the two ends first, so the owner needs no signal handler.

This file runs as a script, with the standard library alone.
"""

import ctypes
import mmap
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

OWNER_OPTION = "-owner"
SHARED_MEMORY = Path("/dev/shm")
POLL_SECONDS = 0.1
PR_SET_PDEATHSIG = 1  # From <linux/prctl.h>.


class QueueHeader(ctypes.Structure):
    """The start of a Boost.Interprocess message queue, as far as its glibc mutex's holder."""

    _fields_ = (
        ("bookkeeping", ctypes.c_byte * 48),
        ("mutex", ctypes.c_int * 2),
        ("holder", ctypes.c_int),
    )


def folder_of(instance: str) -> Path:
    """The working directory of the engine with this ViZDoom instance id."""
    return Path(tempfile.gettempdir(), f"take-cover-{instance}")


def remove_files(instance: str) -> None:
    """Unlink an engine's folder and shared memory. Once started, it needs neither name."""
    shutil.rmtree(folder_of(instance), ignore_errors=True)
    for segment in SHARED_MEMORY.glob(f"ViZDoom*{instance}"):
        segment.unlink(missing_ok=True)


def _map_queues(instance: str) -> list[QueueHeader]:
    headers = []
    for path in SHARED_MEMORY.glob(f"ViZDoomMQ*{instance}"):
        with path.open("r+b") as file:
            headers.append(QueueHeader.from_buffer(mmap.mmap(file.fileno(), 0)))
    return headers


def _release_queues(queues: list[QueueHeader], dead_engine: int) -> None:
    # An engine killed at a random moment often holds a queue's lock. The owner would wait for it
    # for ever, inside ViZDoom and deaf to Ctrl-C.
    for queue in queues:
        if queue.holder == dead_engine:
            ctypes.CDLL(None).pthread_mutex_unlock(queue.mutex)


def _die_with_keeper() -> None:
    # For when one SIGKILL takes owner and keeper together, as `killall -9 python` does.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _kill_when_orphaned(engine: subprocess.Popen[bytes], owner: int) -> None:
    # A pipe would be prompter, but any process that the owner forks would hold it open.
    while os.getppid() == owner:
        time.sleep(POLL_SECONDS)
    engine.kill()


def keep(command: list[str]) -> None:
    """Run the engine's command line until the engine or the owner ends."""
    owner = int(command[command.index(OWNER_OPTION) + 1])
    instance = command[command.index("+viz_instance_id") + 1]
    # Out of the terminal's reach: an owner that handles Ctrl-C keeps its engine.
    os.setpgid(0, 0)
    # Others wait for the owner's pipes to close to learn that it has ended.
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    folder = folder_of(instance)
    folder.mkdir(mode=0o700)
    try:
        queues = _map_queues(instance)
        engine = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, preexec_fn=_die_with_keeper
        )
        threading.Thread(target=_kill_when_orphaned, args=(engine, owner), daemon=True).start()
        engine.wait()
        _release_queues(queues, engine.pid)
    finally:
        remove_files(instance)


if __name__ == "__main__":
    keep(sys.argv[1:])
