"""Single key presses from the terminal, also while samples come on standard input."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def watch_keys(on_key: Callable[[str], None]) -> Iterator[None]:
    """Call `on_key` from another thread with each key. Without a terminal, there are none."""
    with _keyboard() as keys:

        def read() -> None:
            for key in keys:
                on_key(key)

        threading.Thread(target=read, name="keys", daemon=True).start()
        yield


if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def _keyboard() -> Iterator[Iterator[str]]:
        yield iter(msvcrt.getwch, "")

else:
    import termios
    import tty

    @contextmanager
    def _keyboard() -> Iterator[Iterator[str]]:
        terminal = _foreground_terminal()
        if terminal is None:
            yield iter(())
            return
        before = termios.tcgetattr(terminal)
        tty.setcbreak(terminal)
        try:
            yield iter(lambda: os.read(terminal, 1).decode("latin-1"), "")
        finally:
            termios.tcsetattr(terminal, termios.TCSANOW, before)

    def _foreground_terminal() -> int | None:
        """None for a background job, which the system would stop for touching the terminal."""
        terminal = None
        with suppress(OSError):
            terminal = 0 if os.isatty(0) else os.open("/dev/tty", os.O_RDONLY)
            if os.tcgetpgrp(terminal) not in (0, os.getpgrp()):
                return None
        return terminal
