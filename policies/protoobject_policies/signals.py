"""Ending on a signal by way of an exception, so that runs save and workers stop."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def exit_on_signal(number: int, frame: object) -> None:
    """A handler that exits with the status that a shell gives this signal."""
    sys.exit(128 + number)


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Let SIGTERM unwind the stack, as Ctrl-C does, unless the program handles it itself."""
    main = threading.current_thread() is threading.main_thread()
    if not main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, exit_on_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
