"""The keys of a learner's section that the service reads, whatever the learner's type."""

from consumers.config.section import FieldPath, Section


class Supervision(Section):
    label: FieldPath | None = None
    """The field that holds the right answer. It is never a feature."""
