"""A classifier in the service: labels in, prediction records and quality figures out."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from consumers.config.learner import LearnerConfig
from consumers.errors import UserError
from consumers.learners.base import Batch, Learner, Results
from consumers.learners.class_names import ClassQuota, class_name, class_names, label_problems
from consumers.learners.classifier_report import classifier_metrics, classifier_view
from consumers.learners.prediction_records import Fields, prediction_records
from consumers.learners.steps import Steps, inline_steps
from consumers.metrics.samples import Sample
from stream_nb.quality.scoreboard import Scoreboard
from stream_nb.steps import NO_LABEL, Schedule
from stream_nb.storage import State


class ClassifierLearner(Learner):
    def __init__(self, model: Any, section: LearnerConfig) -> None:
        self._label = section.supervision.label or ""
        self._start_from(model)

    def _start_from(self, model: Any) -> None:
        self._model = model
        self.classes = [str(class_name(label)) for label in model.classes]
        # A model trained elsewhere may know the class "true" as True.
        self._aliases = {n: label for n, label in zip(self.classes, model.classes, strict=True) if n != label}
        self._quota = ClassQuota(model.max_classes, self.classes)
        self.scoreboard = Scoreboard()

    @property
    def model(self) -> Any:
        return self._model

    def adopt(self, model: Any) -> None:
        if type(model) is not type(self._model):
            raise UserError(f"{self.name} is a {type(self._model).__name__}, not a {type(model).__name__}")
        self._start_from(model)

    def warm_up(self) -> None:
        self._model.warm_up()
        nothing = np.zeros(0, np.int64)
        schedule = Schedule(np.zeros(0, np.bool_), nothing, nothing, nothing)
        Scoreboard().update(schedule, np.zeros((0, 1)), np.zeros((0, 2), np.int64))

    def screen(self, batch: Batch) -> dict[int, str]:
        return self._about_label(label_problems(batch.columns[self._label]))

    def admit(self, batch: Batch) -> dict[int, str]:
        return self._about_label(self._quota.admit(class_names(batch.columns[self._label])))

    def _about_label(self, problems: dict[int, str]) -> dict[int, str]:
        return {row: f"the label `{self._label}` {problem}" for row, problem in problems.items()}

    def process(self, batch: Batch) -> Results:
        results = Results()
        self._run(inline_steps(batch, class_names(batch.columns[self._label])), batch, results)
        return results

    def _run(self, steps: Steps, batch: Batch, results: Results) -> None:
        labels = [self._aliases.get(n, n) for n in steps.labels] if self._aliases else steps.labels
        probabilities = self._model.run_steps(steps.events, labels, steps.predicts)
        schedule = self._schedule(steps)
        self.scoreboard.update(schedule, probabilities, np.zeros((len(labels), 2), np.int64))
        results.predictions += self._records(batch, steps.rows, probabilities, schedule.known)

    def _schedule(self, steps: Steps) -> Schedule:
        """Also takes note of the classes that these steps taught."""
        known = np.full(len(steps.labels), len(self.classes))
        for label in self._model.classes[len(self.classes) :]:
            self.classes.append(label)
            known[steps.labels.index(label) + 1 :] += 1
        codes: dict[str | None, int] = {None: NO_LABEL} | {name: k for k, name in enumerate(self.classes)}
        labels = np.fromiter(map(codes.__getitem__, steps.labels), np.int64, len(known))
        return Schedule(steps.predicts, labels, steps.origins, known)

    def _records(
        self, batch: Batch, rows: slice, probabilities: NDArray[np.float64], known: NDArray[np.int64]
    ) -> list[bytes]:
        """A record lists only the classes learned before it, so each new class starts a new form of record."""
        records = []
        cuts = [0, *(np.flatnonzero(np.diff(known)) + 1).tolist(), len(known)]
        for start, end in pairwise(cuts):
            classes = self.classes[: known[start]]
            table = probabilities[start:end, : len(classes)]
            answer = Fields()
            if classes:
                answer.add_choices("prediction", classes, table.argmax(axis=1))
            else:
                answer.add_constant("prediction", None)
            answer.add_table("probabilities", classes, table)
            part = slice(rows.start + start, rows.start + end)
            records += prediction_records(batch, part, self.name, self.shard, answer)
        return records

    def to_state(self) -> State:
        return {
            "model": self._model.to_state(),
            "classes_met": list(self._quota.names),
            "scoreboard": self.scoreboard.to_state(),
        }

    def restore(self, state: State) -> None:
        self._start_from(type(self._model).from_state(state["model"]))
        self._quota.admit(state["classes_met"])
        self.scoreboard = Scoreboard.from_state(state["scoreboard"])

    def metrics(self) -> Iterable[Sample]:
        return classifier_metrics(self._model, self.classes, self.scoreboard)

    def view(self) -> dict[str, Any]:
        return classifier_view(self._model, self.classes, self.scoreboard)
