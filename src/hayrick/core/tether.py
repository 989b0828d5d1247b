"""Run a command, and stop it and all its children when standard input closes.

The pipe closes however our parent ends, `kill -9` included, so no server is left holding a GPU.
This file runs as a script and imports only the standard library.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading

GRACE_SECONDS = 20


def main(command: list[str]) -> int:
    released = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: released.set())
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"Error: cannot run {command[0]}: {error.strerror}")
        return 127

    def wait_for_parent() -> None:
        os.read(0, 1)
        released.set()

    threading.Thread(target=wait_for_parent, daemon=True).start()
    while child.poll() is None and not released.wait(0.1):
        pass
    with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(child.pid, signal.SIGTERM)
        child.wait(GRACE_SECONDS)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    return child.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
