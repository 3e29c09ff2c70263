"""BoostedBayes: its options, its arrays and their storage."""

from collections.abc import Mapping

import numpy as np

from stream_nb.boosting.boosted_bayes import kernel, tuning
from stream_nb.boosting.boosted_bayes.mixer import BLOCK, INPUTS, MOST_BLOCKS, Mixer
from stream_nb.boosting.boosted_bayes.neighbours import CANDIDATES, WINDOW, Window
from stream_nb.boosting.boosted_bayes.network import ROW_WIDTH, SIGNAL, SIGNALS_PER_VALUE, UNITS
from stream_nb.boosting.boosted_bayes.panel import SEAT, SEATS, SITTER, TRAIT
from stream_nb.boosting.boosted_bayes.stages import CROSS, GROUPS, STAGE, STAGES_PER_VALUE, row_width
from stream_nb.classifier.base import StreamClassifier
from stream_nb.classifier.rows import RowTable
from stream_nb.features.hashing import mix
from stream_nb.features.kinds import Names
from stream_nb.features.records import from_columns, resized, to_columns
from stream_nb.storage import State, checked_array


class BoostedBayes(StreamClassifier):
    """A calibrated ensemble of Bayes counts and boosted weights that follows drift and needs no tuning."""

    calibrated = True
    _kernel = kernel.run

    def __init__(
        self,
        types: Mapping[str, str] | None = None,
        include: Names = None,
        exclude: Names = None,
        max_fields: int = 4096,
        memory_mb: float = 64,
        seed: int = 0,
    ) -> None:
        super().__init__(types, include, exclude, max_fields, seed)
        self.memory_mb = memory_mb
        self._tune = np.array([tuple(tuning.DEFAULTS.values())], tuning.TUNING)
        self._cells = RowTable(row_width(0), np.float32, memory_mb * 0.75)
        self._projections = RowTable(ROW_WIDTH, np.float32, memory_mb * 0.25)
        self._kept = {
            "head": np.zeros(1, kernel.HEAD),
            "seats": np.zeros(SEATS, SEAT),
            "crosses": np.zeros(int(tuning.DEFAULTS["crosses"]), CROSS),
            "rates": np.zeros((kernel.RATES, 0)),
            "outputs": np.zeros((0, ROW_WIDTH), np.float32),
            "points": np.zeros((SEATS, WINDOW), np.float32),
            "numbers": np.zeros((SEATS, WINDOW)),
            "labels": np.zeros(WINDOW, np.uint8),
            "weights": np.array([0.1] * GROUPS + [0.3, 0.2, 0.15, 0.15, 0.2, 0, 0, 0]),
            "covariance": np.eye(INPUTS) * tuning.DEFAULTS["mix_prior"],
        }
        self._kept["head"]["seed"] = (seed or 0) % 2**62 + 1
        self._pin()

    def _receipt_width(self, classes: int) -> int:
        return BLOCK * min(classes, MOST_BLOCKS)

    def _gather(self) -> kernel.Ensemble:
        kept, classes, values = self._kept, len(self.classes), len(self._fields.arrays.values)
        distances = np.zeros(WINDOW, np.float32)
        return kernel.Ensemble(
            kept["head"],
            self._tune,
            kept["rates"],
            kept["seats"],
            kept["crosses"],
            self._cells.arrays,
            self._projections.arrays,
            kept["outputs"],
            Window(
                kept["points"],
                kept["numbers"],
                kept["labels"],
                query=np.zeros(SEATS, np.float32),
                distances=distances,
                codes=distances.view(np.int32),
                nearest=np.zeros(CANDIDATES, np.int32),
            ),
            Mixer(
                kept["weights"],
                kept["covariance"],
                inputs=np.zeros((INPUTS, classes)),
                receipt=np.zeros(self._receipt_width(classes), np.float32),
                chances=np.zeros(classes),
                contrast=np.zeros(INPUTS),
                gain=np.zeros(INPUTS),
            ),
            sitters=np.zeros(SEATS, SITTER),
            traits=np.zeros(values, TRAIT),
            stages=np.zeros(len(kept["crosses"]) + STAGES_PER_VALUE * values, STAGE),
            signals=np.zeros(1 + SIGNALS_PER_VALUE * values, SIGNAL),
            rarity=np.zeros((2, classes)),
            products=np.zeros((GROUPS, classes + 1)),
            hidden=np.zeros((2, UNITS), np.float32),
            residuals=np.zeros((2, classes)),
        )

    def _add_class(self) -> None:
        kept, classes = self._kept, len(self.classes)
        self._cells.widen(row_width(classes))
        kept["rates"] = resized(kept["rates"], kernel.RATES, classes)
        kept["outputs"] = resized(kept["outputs"], classes)
        kept["outputs"][-1, :UNITS] = np.random.default_rng(classes).uniform(-0.1, 0.1, UNITS)

    def _make_room(self, needed: int) -> None:
        self._cells.make_room(needed)
        self._projections.make_room(needed)

    def _model_state(self) -> State:
        kept = {name: to_columns(a) if a.dtype.names else a.copy() for name, a in self._kept.items()}
        for name in ("stages", "signals"):
            kept["head"][name][:] = 0
        return kept | {"cells": self._cells.to_state(), "projections": self._projections.to_state()}

    def _restore_model(self, state: State) -> None:
        self._add_class() if self.classes else None
        self._cells.restore(state["cells"], row_width(len(self.classes)))
        self._projections.restore(state["projections"], ROW_WIDTH)
        for name, blank in self._kept.items():
            if blank.dtype.names:
                self._kept[name] = from_columns(state[name], blank.dtype, len(blank))
            else:
                self._kept[name] = checked_array(state[name], blank.dtype, blank.shape)
