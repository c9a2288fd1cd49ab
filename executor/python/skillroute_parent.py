"""Imports one skill, then forks a new process for each of its calls.

Run by the executor, already confined, as `skillroute_parent.py MODULE FUNCTION`. Standard input is the control
socket. One byte on it says that the import is done. Each message from it then holds a call's scratch folder and three
descriptors: the call's channel, the pipe for what it prints, and its Landlock ruleset. The channel carries one line of
JSON each way.
"""

# Whatever a skill raises, `SystemExit` included, is reported as its failure.
# ruff: noqa: BLE001

from __future__ import annotations

import contextlib
import ctypes
import enum
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

LANDLOCK_RESTRICT_SELF = 446  # The same on every architecture.
CO_COROUTINE = 0x80
SYSCALL = ctypes.CDLL(None, use_errno=True).syscall
FOLDER = os.getcwd()


class Request(dict[str, Any]):
    """What a skill receives: `request["arguments"]` and `request.arguments` both work."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


Skill = Callable[[Request], Any]


def describe(error: BaseException) -> str:
    """The exception, and the innermost line of the skill's own that it passed through."""
    place = ""
    frame = error.__traceback__
    while frame:
        file = frame.tb_frame.f_code.co_filename
        if file.startswith(FOLDER + os.sep):
            place = f" ({os.path.relpath(file, FOLDER)}, line {frame.tb_lineno})"
        frame = frame.tb_next
    return f"{type(error).__name__}: {error}".removesuffix(": ") + place


def as_json(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if hasattr(type(value), "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"{type(value).__name__} has no JSON form")


ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=as_json)


def report(kind: str, value: Any, errors: str = "strict") -> bytes:
    return ENCODER.encode({kind: value}).encode(errors=errors) + b"\n"


async def awaited(pending: Awaitable[Any]) -> Any:
    return await pending


def answer(skill: Skill, request: Request) -> bytes:
    try:
        result = skill(request)
        if hasattr(type(result), "__await__"):
            import asyncio

            result = asyncio.run(awaited(result))
    except BaseException as error:
        return report("failed", f"raised {describe(error)}", "replace")
    try:
        return report("returned", result)
    except (TypeError, ValueError, RecursionError) as error:
        return report("failed", f"returned a value that is not JSON: {error}", "replace")


def start_afresh(scratch: str) -> None:
    """Undoes what a fork would otherwise share with every other call."""
    os.environ["HOME"] = os.environ["TMPDIR"] = scratch
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = None
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()


class Parent:
    def __init__(self, control: socket.socket, skill: Skill) -> None:
        self.control = control
        self.skill = skill
        self.channels: dict[int, int] = {}
        self.woken, self.wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(self.wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> NoReturn:
        events = select.poll()
        events.register(self.control, select.POLLIN)
        events.register(self.woken, select.POLLIN)
        self.control.send(b"!")
        while True:
            for descriptor, _ in events.poll():
                if descriptor == self.woken:
                    os.read(self.woken, 4096)
                    self.reap()
                else:
                    self.fork()

    def fork(self) -> None:
        scratch, descriptors, _, _ = socket.recv_fds(self.control, 4096, 3)
        if not scratch:
            os._exit(0)
        channel, printed, ruleset = descriptors
        # The child waits at this gate until it has its own process group, which its descendants cannot leave.
        gate, opener = os.pipe()
        pid = os.fork()
        if pid == 0:
            try:
                os.close(opener)
                self.leave(printed, ruleset)
                start_afresh(os.fsdecode(scratch))
                os.read(gate, 1)
                os.close(gate)
                self.call(channel)
            except BaseException as error:
                os.write(2, describe(error).encode(errors="replace"))
            finally:
                os._exit(1)
        # This waits for the executor's consent, and another call's end must not interrupt it.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        os.setpgid(pid, pid)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        for descriptor in (opener, gate, printed, ruleset):
            os.close(descriptor)
        self.channels[pid] = channel

    def leave(self, printed: int, ruleset: int) -> None:
        """In the child: gives up the parent's descriptors and other calls' scratch folders."""
        os.dup2(printed, 1)
        os.dup2(printed, 2)
        if SYSCALL(ctypes.c_long(LANDLOCK_RESTRICT_SELF), ctypes.c_long(ruleset), ctypes.c_long(0)) != 0:
            raise OSError(ctypes.get_errno(), "cannot enter the call's sandbox")
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self.control.close()
        for descriptor in (printed, ruleset, self.woken, self.wake, *self.channels.values()):
            os.close(descriptor)

    def call(self, channel: int) -> None:
        os.set_inheritable(channel, False)
        pid = os.getpid()
        with open(channel, "rb", closefd=False) as incoming:
            request = Request(json.loads(incoming.readline()))
        line = memoryview(answer(self.skill, request))
        # A process that the skill forked may return here too.
        while line and os.getpid() == pid:
            line = line[os.write(channel, line) :]
        os._exit(0)

    def reap(self) -> None:
        while self.channels:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return
            if pid in self.channels:
                # Sending fails if the executor has its answer, and has hung up.
                with socket.socket(fileno=self.channels.pop(pid)) as channel, contextlib.suppress(OSError):
                    channel.send(report("ended", status), socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)


def load(module: str, function: str) -> Skill:
    sys.path[0] = FOLDER
    package = module.partition(".")[0]
    if os.path.exists(f"{package}.py") or os.path.exists(f"{package}/__init__.py"):
        sys.modules.pop(package, None)  # The skill may be named like a module that this file uses.
    skill: Skill = getattr(importlib.import_module(module), function)
    if not callable(skill):
        raise TypeError(f"{module}.{function} is not a function")
    if getattr(getattr(skill, "__code__", None), "co_flags", 0) & CO_COROUTINE:
        importlib.import_module("asyncio")  # Once here, and not in each call.
    return skill


def main() -> NoReturn:
    control = socket.socket(fileno=os.dup(0))
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    module, function = sys.argv[1:]
    del sys.argv[1:]
    try:
        skill = load(module, function)
    except BaseException as error:
        print(describe(error), file=sys.stderr, flush=True)
        os._exit(1)
    for stream, descriptor in ((sys.stdout, 1), (sys.stderr, 2)):
        stream.flush()
        os.dup2(null, descriptor)
    os.close(null)
    gc.freeze()  # A collection in a child would copy every page that holds an object.
    Parent(control, skill).serve()


if __name__ == "__main__":
    main()
