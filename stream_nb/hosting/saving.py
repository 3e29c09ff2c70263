"""A plugin's model as bytes: plain data if the model offers it, and otherwise a pickle."""

import pickle
from collections.abc import Callable
from typing import Any

from stream_nb.storage import pack, unpack


class Saver:
    def __init__(self, new_model: Callable[[], Any], model: Any) -> None:
        self._new_model = new_model
        # Decided by the model and never by stored state, which could ask to be unpickled.
        self.pickles = not (hasattr(model, "to_state") and hasattr(model, "restore"))

    def save(self, model: Any) -> bytes:
        return pickle.dumps(model, protocol=5) if self.pickles else pack(model.to_state())

    def load(self, saved: bytes) -> Any:
        """If `pickles`, this runs whatever `saved` says: the caller must know where it comes from."""
        if self.pickles:
            return pickle.loads(saved)
        model = self._new_model()
        model.restore(unpack(saved))
        return model
