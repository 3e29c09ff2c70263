"""From a learner's section to the object that the pipeline drives."""

from typing import Any

from consumers.config.service import ServiceConfig
from consumers.errors import UserError
from consumers.learners.base import Learner
from stream_nb.hosting.calls import check_methods


def build_learner(name: str, config: ServiceConfig, shard: int) -> Learner:
    section = config.learners[name]
    try:
        model = section.plugin.factory(section.options)
        if not isinstance(model, Learner):
            check_methods(model, section.role)
    except UserError:
        raise
    except Exception as error:
        kind = "" if isinstance(error, TypeError | ValueError) else f"{type(error).__name__}: "
        raise UserError(f"learners.{name}: {kind}{error}") from error
    learner = model if isinstance(model, Learner) else _around(model, name, config)
    learner.bind(name, shard)
    learner.supervise(section.supervision)
    return learner


def _around(model: Any, name: str, config: ServiceConfig) -> Learner:
    """The imports load kernels, which a service without such a learner does not need."""
    from consumers.learners.classifier import ClassifierLearner

    # Not `isinstance`: the kernel would bypass the methods of a plugin's subclass.
    if type(model).__module__.startswith("stream_nb.") and hasattr(model, "run_steps"):
        return ClassifierLearner(model)

    from consumers.learners.plugin_models.anomaly import PluginDetector
    from consumers.learners.plugin_models.classifier import PluginClassifier
    from consumers.learners.plugin_models.guard import Guard
    from consumers.learners.plugin_models.regressor import PluginRegressor

    guard, role = Guard(name, config, model), config.learners[name].role
    if role == "classifier":
        return PluginClassifier(guard)
    return PluginRegressor(guard) if role == "regressor" else PluginDetector(guard)
