"""The process that `embedded.py` starts."""

import json
import os
import signal
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from typing import Any

from mapmill.launchers.scratch import Scratch
from mapmill_common.errors import MapmillError


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    scratch = Scratch(*settings.pop("scratch"))
    status = 1
    try:
        tempfile.tempdir = scratch.folder  # spills are removed with it; functions keep the script's TMPDIR
        _run(scratch, **settings)
        status = 0
    except (MapmillError, OSError) as error:
        print(error, file=sys.stderr)
        _send_handshake(error=str(error))
    except BaseException:
        traceback.print_exc()
    finally:
        scratch.remove()
        sys.stderr.flush()
        os._exit(status)  # the script is waiting, and nothing is left to save


def _run(scratch: Scratch, **settings: Any) -> None:
    from mapmill.launchers.master_and_worker import MasterAndWorker

    cluster = MasterAndWorker(scratch, **settings)
    signal.signal(signal.SIGTERM, lambda *_: cluster.worker.stop())

    def stop_with_script() -> None:
        sys.stdin.read()
        cluster.worker.stop()

    threading.Thread(target=stop_with_script, daemon=True).start()
    cluster.run(on_ready=lambda address: _send_handshake(address=address))


def _send_handshake(**fields: str) -> None:
    with suppress(BrokenPipeError):  # the script has ended already
        os.write(sys.stdout.fileno(), b"\n" + json.dumps(fields).encode() + b"\n")


if __name__ == "__main__":
    main()
