"""From a learner's section to the object that the pipeline drives."""

from consumers.config.service import ServiceConfig
from consumers.errors import UserError
from consumers.learners.base import Learner


def build_learner(name: str, config: ServiceConfig, shard: int) -> Learner:
    section = config.learners[name]
    try:
        model = section.plugin.factory(section.options)
    except (TypeError, ValueError) as error:
        raise UserError(f"learners.{name}: {error}") from error
    if isinstance(model, Learner):
        learner = model
    else:
        from consumers.learners.classifier import ClassifierLearner

        learner = ClassifierLearner(model)
    learner.bind(name, shard)
    learner.supervise(section.supervision)
    return learner
