"""Signatures on pickles, so that writing to the state topic does not give a way to run code."""

import hmac
import secrets

from consumers.config.service import ServiceConfig
from consumers.errors import UserError
from stream_nb.storage import StateError

# Without Kafka, state never leaves the process.
_PROCESS_KEY = secrets.token_bytes(32)


class Signer:
    def __init__(self, learner: str, config: ServiceConfig) -> None:
        if config.secret is None and config.kafka is not None:
            raise UserError(
                f"learners.{learner}: its state can only be pickled, and so must be signed. Add "
                "`secret: ${STREAM_NB_SECRET}` at the top level of the configuration, and give every worker the "
                "same value, such as one from `openssl rand -hex 32`."
            )
        self._learner = learner
        self._key = config.secret.get_secret_value().encode() if config.secret else _PROCESS_KEY

    def sign(self, pickled: bytes) -> bytes:
        signature = hmac.new(self._key, f"stream-nb pickle\0{self._learner}\0".encode(), "sha256")
        signature.update(pickled)
        return signature.digest()

    def verify(self, pickled: bytes, signature: object) -> None:
        if not (isinstance(signature, bytes) and hmac.compare_digest(self.sign(pickled), signature)):
            raise StateError(
                f"the state of {self._learner} does not match its signature, and was not opened: it has been "
                "altered, or `secret` is not the one that signed it"
            )
