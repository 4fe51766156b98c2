"""Numba kernels, cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache it. Arithmetic follows IEEE 754, NaN included."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
