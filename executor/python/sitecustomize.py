"""Moves what `multiprocessing` keeps in /dev/shm, which the whole machine shares, to the call's scratch folder.

Every Python in the sandbox loads this at start. It costs nothing more until `multiprocessing` is imported.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

SEMAPHORE_BYTES = 128  # No C library's `sem_t` is larger.


def path_of(name: str) -> str:
    return os.path.join(os.environ["TMPDIR"], ".shm-" + name.lstrip("/"))


def open_shared(name: str, flags: int, mode: int = 0o600) -> int:
    return os.open(path_of(name), flags, mode)


def unlink_shared(name: str) -> None:
    os.unlink(path_of(name))


def move_semaphores_and_shared_memory() -> None:
    import ctypes
    import mmap

    native: Any = __import__("_multiprocessing")
    shared_memory: Any = __import__("_posixshmem")
    wrap = vars(native.SemLock)["_rebuild"]
    # `sem_close` must never see these, so they stay for the life of the process.
    semaphores: list[Any] = []
    names: dict[int, str] = {}

    def attach(cls: type, name: str, flags: int, kind: int, maxvalue: int) -> Any:
        descriptor = open_shared(name, os.O_RDWR | flags)
        try:
            os.ftruncate(descriptor, SEMAPHORE_BYTES)
            # The `mmap` module would keep a descriptor open for each semaphore.
            access = mmap.PROT_READ | mmap.PROT_WRITE
            address = libc.mmap(None, SEMAPHORE_BYTES, access, mmap.MAP_SHARED, descriptor, ctypes.c_long(0))
        finally:
            os.close(descriptor)
        if address == ctypes.c_void_p(-1).value:
            raise MemoryError
        semaphore = wrap(cls, address, kind, maxvalue, None)
        semaphores.append(semaphore)
        return semaphore

    class SemLock(native.SemLock):  # type: ignore[misc]
        __slots__ = ()  # Python 3.9 allocates these with no room for attributes.

        @property
        def name(self) -> str | None:
            return names.get(self.handle)

        def __new__(cls, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> Any:
            semaphore = attach(cls, name, os.O_CREAT | os.O_EXCL, kind, maxvalue)
            libc.sem_init(ctypes.c_void_p(semaphore.handle), 1, value)
            if unlink:
                unlink_shared(name)
            else:
                names[semaphore.handle] = name
            return semaphore

        @classmethod
        def _rebuild(cls, _handle: int, kind: int, maxvalue: int, name: str) -> Any:
            semaphore = attach(cls, name, 0, kind, maxvalue)
            names[semaphore.handle] = name
            return semaphore

    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    native.SemLock, native.sem_unlink = SemLock, unlink_shared
    shared_memory.shm_open, shared_memory.shm_unlink = open_shared, unlink_shared


def adapt(module: Any) -> None:
    if module.__name__ == "multiprocessing.heap":
        module.Arena._dir_candidates = []
    else:
        move_semaphores_and_shared_memory()
        # Python 3.14's default needs a Unix socket, which older kernels cannot confine.
        module.context._default_context._default_context = module.get_context("fork")


class Finder:
    """Calls `adapt` on the two modules that need it, once they have loaded."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if name not in ("multiprocessing", "multiprocessing.heap"):
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_adapt(module: Any) -> None:
                execute(module)
                adapt(module)

            loader.exec_module = execute_and_adapt
        return spec


sys.meta_path.insert(0, Finder)
