"""The two ways in which a framed record goes unread."""

from consumers.errors import UserError


class RegistryUnavailable(UserError):
    """The registry gave no usable answer. The record may be good, so it must be tried again."""


class Undecodable(Exception):
    """The record is at fault, and becomes a dead letter with this reason."""
