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

# System call numbers, the same on every architecture. Not every build of Python has `os.pidfd_open`.
PIDFD_OPEN = 434
LANDLOCK_RESTRICT_SELF = 446
CO_COROUTINE = 0x80
SYSCALL = ctypes.CDLL(None, use_errno=True).syscall
SYSCALL.argtypes = [ctypes.c_long] * 3
DESCRIPTORS_SPACE = socket.CMSG_SPACE(3 * ctypes.sizeof(ctypes.c_int))
FOLDER = os.getcwd()


class Request(dict[str, Any]):
    """What a skill receives: `request["arguments"]` and `request.arguments` both work."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


Skill = Callable[[Request], Any]


def syscall(number: int, argument: int) -> int:
    result: int = SYSCALL(number, argument, 0)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"system call {number} failed")
    return result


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
    """Every page that either side of a fork writes to is copied, so these methods keep to plain system calls."""

    def __init__(self, control: socket.socket, skill: Skill) -> None:
        self.control = control
        self.skill = skill
        self.events = select.poll()
        self.calls: dict[int, tuple[int, int]] = {}  # From a process's descriptor to its pid and channel.

    def serve(self) -> NoReturn:
        self.events.register(self.control, select.POLLIN)
        self.control.send(b"!")
        while True:
            for descriptor, _ in self.events.poll():
                if descriptor in self.calls:
                    self.reap(descriptor)
                else:
                    self.fork()

    def fork(self) -> None:
        scratch, ancillary, _, _ = self.control.recvmsg(4096, DESCRIPTORS_SPACE, socket.MSG_CMSG_CLOEXEC)
        if not scratch:
            os._exit(0)
        channel, printed, ruleset = memoryview(ancillary[0][2]).cast("i")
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
        os.setpgid(pid, pid)
        for descriptor in (opener, gate, printed, ruleset):
            os.close(descriptor)
        process = syscall(PIDFD_OPEN, pid)
        self.calls[process] = pid, channel
        self.events.register(process, select.POLLIN)

    def leave(self, printed: int, ruleset: int) -> None:
        """In the child: gives up the parent's descriptors and other calls' scratch folders."""
        os.dup2(printed, 1)
        os.dup2(printed, 2)
        syscall(LANDLOCK_RESTRICT_SELF, ruleset)
        for descriptor in (printed, ruleset, self.control.detach()):
            os.close(descriptor)
        for process, (_, channel) in self.calls.items():
            os.close(process)
            os.close(channel)

    def call(self, channel: int) -> None:
        pid = os.getpid()
        chunks = [os.read(channel, 65536)]
        while chunks[-1][-1:] not in b"\n":
            chunks.append(os.read(channel, 65536))
        line = memoryview(answer(self.skill, Request(json.loads(b"".join(chunks).decode()))))
        # A process that the skill forked may return here too.
        while line and os.getpid() == pid:
            line = line[os.write(channel, line) :]
        os._exit(0)

    def reap(self, process: int) -> None:
        pid, channel = self.calls.pop(process)
        _, status = os.waitpid(pid, 0)
        # This fails if the executor has its answer, and has hung up.
        with contextlib.suppress(OSError):
            os.write(channel, b'{"ended":%d}\n' % status)
        self.events.unregister(process)
        os.close(process)
        os.close(channel)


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
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # A handler of the skill's could reap calls, or interrupt a fork.
    gc.freeze()  # A collection in a child would copy every page that holds an object.
    Parent(control, skill).serve()


if __name__ == "__main__":
    main()
