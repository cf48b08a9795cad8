"""A script that becomes the server, and leaves a watchdog beside it: watchdog.py GRACE FOLDER COMMAND...

A toolkit that is killed cannot clean up, but its end of the pipe on standard input closes. Then, or when the
server's first process ends, the watchdog ends the whole process group and deletes the folder.
"""

import os
import select
import shutil
import signal
import sys
import time

_POLL_SECONDS = 0.1


def main(grace: str, folder: str, *command: str) -> None:
    server = os.getpid()
    if os.fork():
        os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
        try:
            os.execv(command[0], command)
        except OSError as error:
            sys.exit(f"{command[0]}: {error.strerror}")

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while os.getppid() == server and not select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
        pass
    os.killpg(server, signal.SIGTERM)
    deadline = time.monotonic() + float(grace)
    while os.getppid() == server and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(server, signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
