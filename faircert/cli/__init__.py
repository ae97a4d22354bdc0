"""The command line's exit codes. Nothing slow is imported before Ctrl-C can be handled."""

from __future__ import annotations

import errno
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from faircert.core.errors import InputError, Rejected, printable

BAD_INPUT, INTERNAL_ERROR, REJECTED, INTERRUPTED, CLOSED_PIPE = 2, 4, 5, 130, 141
_OF_THE_DISK = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EPERM, errno.EROFS, errno.ENAMETOOLONG}
_interruptions: list[int] = []


def run(arguments: list[str]) -> int:
    """The exit code of one command line."""
    try:
        from faircert.cli.commands import invoke

        code = invoke(arguments)
        sys.stdout.flush()
    except BaseException as error:
        # A library that is interrupted while it loads may raise an error of its own instead.
        return _report(KeyboardInterrupt() if _interruptions else error)
    return code


def _report(error: BaseException) -> int:
    match error:
        case InputError():
            return _fail(f"error: {error}", BAD_INPUT)
        case Rejected():
            return _fail(f"certificate rejected: {error}.", REJECTED)
        case KeyboardInterrupt():
            return _fail("interrupted; nothing was decided.", INTERRUPTED)
        case BrokenPipeError():
            return CLOSED_PIPE
        case OSError() if error.errno in _OF_THE_DISK:
            place = error.filename or "cannot write the output"
            return _fail(f"error: {place}: {error.strerror}. Check the free space and the permissions.", BAD_INPUT)
        case MemoryError():
            return _fail("internal error: out of memory; nothing was decided.", INTERNAL_ERROR)
    import traceback

    traceback.print_exception(error)
    return _fail("internal error: this is a fault in faircert, not a verdict. Please report it.", INTERNAL_ERROR)


def _fail(message: str, code: int) -> int:
    with suppress(OSError):
        print(printable(message), file=sys.stderr, flush=True)
    return code


def _interrupt(number: int, _frame: object) -> NoReturn:
    _interruptions.append(number)
    raise KeyboardInterrupt


def main() -> NoReturn:
    # Imports make many objects and little garbage. Looking for it early, and again on exit, takes about 0.15 s.
    gc.set_threshold(200_000)
    # Once NumPy is imported, OpenBLAS's threads would spin for a tenth of a second on cores that we need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python would try again on exit, and then replace the exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()
    sys.exit(code)
