"""Runs work in a forked child, under caps that turn a hang or a runaway into a failure."""

import mmap
import os
import resource
import signal
import sys
import traceback
from pathlib import Path

from sanitizer import IS_SANITIZED

OUT_OF_TIME = -signal.SIGPROF


def cap_memory(spare_mib):
    """Lets the process's address space grow by so much and no more."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    resource.setrlimit(resource.RLIMIT_AS, (used + (spare_mib << 20), resource.getrlimit(resource.RLIMIT_AS)[1]))


def cap_time(seconds):
    """Ends the process once it has used so much more CPU time."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


def exit_code_of(work):
    """0 if `work()` returns, 1 if it raises, and the negated signal if one ends it."""
    sys.stdout.flush()
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        cap_time(20)
        if not IS_SANITIZED:
            cap_memory(512)
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
