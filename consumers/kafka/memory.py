"""Tuning the process for a loop that makes and drops tens of megabytes of small objects each second."""

import ctypes
import gc
import platform
import time

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_FULL_COLLECTION_SECONDS = 60.0


class Housekeeping:
    """Make one after the kernels are loaded, and call `collect` every few seconds."""

    def __init__(self) -> None:
        # A batch is thousands of containers and no cycles; by default each would be scanned many times.
        gc.freeze()
        gc.set_threshold(200_000)
        if platform.libc_ver()[0] == "glibc":
            # Otherwise every large buffer goes back to the kernel, and is faulted in again page by page.
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_THRESHOLD, 4 << 20)
            mallopt(_M_TRIM_THRESHOLD, 16 << 20)
        self._last_full = time.monotonic()

    def collect(self) -> None:
        """The threshold counts objects, so alone it would let a few large ones in a cycle stay for ever."""
        if full := time.monotonic() - self._last_full > _FULL_COLLECTION_SECONDS:
            self._last_full = time.monotonic()
        gc.collect(2 if full else 1)
