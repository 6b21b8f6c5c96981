"""Undo and redo, for anything whose versions never change once they are made."""

from collections import deque

UNDO_STEPS = 200


class History[Version]:
    """An edit replaces `_now`, and then calls `_remember` with the version from before it."""

    def __init__(self, first: Version) -> None:
        self._now = first
        self._past: deque[Version] = deque(maxlen=UNDO_STEPS)
        self._future: list[Version] = []

    def _remember(self, before: Version) -> bool:
        if self._now is before:
            return False
        self._past.append(before)
        self._future.clear()
        return True

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def undo(self) -> bool:
        if not self._past:
            return False
        self._future.append(self._now)
        self._now = self._past.pop()
        return True

    def redo(self) -> bool:
        if not self._future:
            return False
        self._past.append(self._now)
        self._now = self._future.pop()
        return True
