import gc
import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.harness.command", "tests.harness.fixtures"]

# Kernels index without checks in production; here a stray index must fail. Child processes inherit this.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
# The threads of NumPy's and SciPy's BLAS spin as each process starts, and the tests start hundreds.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Tests make millions of events and few cycles, so the collector would take a tenth of their time to find little.
gc.disable()


@pytest.fixture(scope="module", autouse=True)
def _garbage_collected():
    """What survives is frozen, so that later collections need not scan every library and test that was loaded."""
    gc.collect()
    gc.freeze()
