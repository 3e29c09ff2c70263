"""A network's options, checked."""

from dataclasses import dataclass
from numbers import Integral, Real

from stream_nb.features.binning import EDGES

STRUCTURES = ("given", "forest", "chow_liu", "tan", "graph")
MOST_VARIABLES = 5000
MOST_PARENTS = 30
HEAVIEST = 1e12

_BYTES_PER_TABLE_CELL = 64  # a count and a prior, twice while they are laid out anew, and as much in queries
_FEWEST_TABLE_CELLS = 1 << 20
_RANGES = {
    "alpha": (Real, 0, HEAVIEST),
    "half_life": (Real, 1, 1e18),
    "memory_mb": (Real, 1e-6, 1 << 20),
    "window": (Integral, 2, 10_000_000),
    "refresh": (Integral, 1, 1 << 60),
    "max_parents": (Integral, 1, MOST_PARENTS),
    "bins": (Integral, 2, EDGES + 1),
    "max_states": (Integral, 2, 4096),
    "max_variables": (Integral, 1, MOST_VARIABLES),
    "samples": (Integral, 100, 10_000_000),
    "seed": (Integral, 0, 2**63 - 1),
}


@dataclass(frozen=True)
class Settings:
    """See `BayesNet`."""

    structure: str
    label: str | None
    alpha: float
    half_life: float | None
    window: int
    refresh: int | None
    max_parents: int
    types: dict[str, str]
    include: list[str] | None
    exclude: list[str]
    bins: int
    max_states: int
    max_variables: int
    memory_mb: float
    samples: int
    seed: int

    def __post_init__(self) -> None:
        if self.structure not in STRUCTURES:
            raise ValueError(f"structure must be one of {', '.join(STRUCTURES)}, not {self.structure!r}")
        if self.structure == "tan" and self.label is None:
            raise ValueError("the structure tan is built around a label, and none is named")
        for name, (kind, low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is None and name in ("half_life", "refresh"):
                continue
            if not isinstance(value, kind) or not low <= float(value) <= high:
                what = "a whole number" if kind is Integral else "a number"
                raise ValueError(f"{name} must be {what} from {low:g} to {high:g}, not {value!r}")
        for name, declared in self.types.items():
            if declared not in ("number", "category"):
                raise ValueError(f"the type of {name!r} must be number or category, not {declared!r}")
            if declared == "number" and name == self.label:
                raise ValueError(f"the label {name!r} cannot be of type number")

    @property
    def learns_structure(self) -> bool:
        return self.structure != "given"

    @property
    def work_cells(self) -> int:
        return max(int(self.memory_mb * 2**20) // 8, 1)

    @property
    def table_cells(self) -> int:
        return max(int(self.memory_mb * 2**20) // _BYTES_PER_TABLE_CELL, _FEWEST_TABLE_CELLS)
