"""Kernels that allocate nothing, and so need not count references to their arrays.

That makes a named tuple of arrays as cheap to pass around as one array.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from stream_nb.compiled import Function, kernel

Array = NDArray[Any]


def part(function: Function) -> Function:
    """A function that is compiled into the kernels that call it."""
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(Function, register_jitable(**options)(function))  # type: ignore[no-untyped-call]


def entry(function: Function) -> Function:
    """A kernel that Python calls."""
    dispatcher: Any = kernel(function)
    dispatcher.targetoptions.update(_nrt=False, no_cfunc_wrapper=True)
    return cast(Function, dispatcher)


def bound(dispatcher: Any, *arguments: Any) -> Callable[..., Any]:
    """The kernel compiled for arguments like these. It skips Numba's slow look at their types."""
    signature = tuple(numba.typeof(argument) for argument in arguments)  # type: ignore[no-untyped-call]
    return cast(Callable[..., Any], dispatcher.compile(signature))
