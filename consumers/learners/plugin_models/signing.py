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
        given = [
            secret.get_secret_value().encode() for secret in (config.secret, config.old_secret) if secret
        ]
        self._keys = given if config.secret else [_PROCESS_KEY]

    def sign(self, pickled: bytes) -> bytes:
        return self._signature(self._keys[0], pickled)

    def _signature(self, key: bytes, pickled: bytes) -> bytes:
        signature = hmac.new(key, f"stream-nb pickle\0{self._learner}\0".encode(), "sha256")
        signature.update(pickled)
        return signature.digest()

    def verify(self, pickled: bytes, signature: object) -> None:
        genuine = (self._signature(key, pickled) for key in self._keys)
        if not (isinstance(signature, bytes) and any(hmac.compare_digest(one, signature) for one in genuine)):
            raise StateError(
                f"the state of {self._learner} does not match its signature, and was not opened: it has been "
                "altered, or `secret` is not the one that signed it (give that one as `old_secret`)"
            )
