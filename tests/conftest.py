import os

from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.harness.command", "tests.harness.fixtures"]

# Kernels index without checks in production; here a stray index must fail. Child processes inherit this.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
