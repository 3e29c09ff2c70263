"""The plugin and its options. Listing them does not import river."""

from typing import Any

from pydantic import JsonValue, field_validator

from stream_nb.plugins import Options, Plugin, Role


class RiverOptions(Options):
    """Any classifier, regressor or anomaly detector of river, or a pipeline that ends in one."""

    seed: int = 0
    """Seeds every part that takes a `seed` and is given none."""
    label: str | None = None
    """The field that holds the right answer, or the value that a supervised anomaly detector judges."""
    model: JsonValue
    """A name such as `forest.ARFClassifier`, `{NAME: {ARGUMENT: VALUE}}`, or a list of these for a pipeline."""

    @field_validator("model")
    @classmethod
    def _can_be_built(cls, model: Any) -> Any:
        from consumers.learners.river_models.building import build_model, role_of

        role_of(build_model(model, seed=0))
        return model

    def role(self, label: str | None) -> Role:
        from consumers.learners.river_models.building import role_of

        return role_of(self.build())

    def build(self) -> Any:
        from consumers.learners.river_models.building import build_model

        return build_model(self.model, self.seed)


def _new_model(options: RiverOptions) -> Any:
    from consumers.learners.river_models.building import check_label

    model = options.build()
    check_label(model, options.label)
    return model


river = Plugin("river", RiverOptions, _new_model)
