"""Numba kernels, cached on disk."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
log = logging.getLogger(__name__)

_SHARED_SOURCES = ("constants.py", "lanes.py", "signal/feature_layout.py", "signal/frame.py")
_SHARED_SOURCES_CRC = zlib.crc32(
    b"".join((Path(__file__).parent / name).read_bytes() for name in _SHARED_SOURCES)
)


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache it. Arithmetic follows IEEE 754, NaN included.

    Numba caches beside the source or, in a read-only install, in the user's cache folder. It notices edits to
    a kernel's own file only, so the cache is also named after the files that kernels take from one another.
    """
    function.__qualname__ += f"_{_SHARED_SOURCES_CRC:x}"
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        _notice.advice = "No cache folder is writable: set NUMBA_CACHE_DIR, or every start does this."
    return cast(Function, compiled)


def part(function: Function) -> Function:
    """A piece of a kernel, compiled and cached as part of it."""
    return cast(Function, register_jitable(error_model="numpy")(function))


class _CompileNotice(event.Listener):
    advice = "This happens once."
    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("har_stream."):
            self.given = True
            log.warning("Compiling for this processor, which takes some seconds. %s", self.advice)

    def on_end(self, ended: Any) -> None:
        pass


_notice = _CompileNotice()
event.register("numba:compile", _notice)
