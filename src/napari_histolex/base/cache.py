"""A cache of arrays that is bounded in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable

import numpy as np

_LEAST_KEPT = 4  # however large, since a few threads may each be working through one


class ArrayCache:
    """The arrays used longest ago go first once `max_bytes` is passed."""

    def __init__(self, max_bytes: int) -> None:
        self._entries: OrderedDict[Hashable, tuple[np.ndarray, object]] = OrderedDict()
        self._lock, self._max_bytes, self.nbytes = threading.Lock(), max_bytes, 0

    def get(self, key: Hashable, make: Callable[[], np.ndarray], hold: object = None) -> np.ndarray:
        """The array for `key`, made if need be. `hold` stays alive with it, for keys that are made of ids."""
        with self._lock:
            entry = self._entries.get(key)
        entry = entry or (make(), hold)
        with self._lock:
            self.nbytes += 0 if self._entries.pop(key, None) else entry[0].nbytes
            self._entries[key] = entry
            while self.nbytes > self._max_bytes and len(self._entries) > _LEAST_KEPT:
                self.nbytes -= self._entries.popitem(last=False)[1][0].nbytes
        return entry[0]
