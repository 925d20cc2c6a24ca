"""Work in a forked process, which may be killed at one of its writes."""

import multiprocessing
import os
import signal
import sys
from itertools import count


def in_another_process(work, *arguments):
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def _is_write(event, details):
    if event == "open":
        return bool(details[2] & (os.O_WRONLY | os.O_RDWR))
    if event == "http.client.send":
        # A request's head and its body are sent one after the other.
        return not (isinstance(details[1], bytes) and details[1].startswith((b"GET ", b"HEAD ")))
    return event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir", "shutil.copyfile")


def die_at_write(number):
    writes = count(1)

    def die_in_time(event, details):
        if _is_write(event, details) and next(writes) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(die_in_time)
