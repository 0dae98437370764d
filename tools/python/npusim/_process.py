"""Living through a fork, and through the interpreter's exit, while other threads run models."""

import atexit
import os
import threading
import weakref

from . import _core

# A fork holds it, so that a busy thread cannot take its model's lock again and again.
_turnstile = threading.Lock()
_locks: "weakref.WeakSet[ModelLock]" = weakref.WeakSet()
_held_for_fork: list[threading.Lock] = []


class ModelLock:
    """Lets one thread at a time use a model. A fork waits for it, so the child's copy is whole."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        with _turnstile:
            _locks.add(self)

    def __enter__(self) -> None:
        with _turnstile:
            pass
        self.lock.acquire()

    def __exit__(self, *_: object) -> None:
        self.lock.release()


def _before_fork() -> None:
    _turnstile.acquire()
    for each in list(_locks):
        each.lock.acquire()
        _held_for_fork.append(each.lock)
    _core.before_fork()


def _after_fork(in_child: bool) -> None:
    _core.after_fork(in_child)
    while _held_for_fork:
        _held_for_fork.pop().release()
    _turnstile.release()


os.register_at_fork(
    before=_before_fork,
    after_in_parent=lambda: _after_fork(False),
    after_in_child=lambda: _after_fork(True),
)
atexit.register(_core.wait_for_native_calls)
