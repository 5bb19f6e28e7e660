import os
import pty
import select
import subprocess
import sys

from tests.support.harness import environment, wait_until, write_script

GATED_JOB = """
    import os, time
    import mapmill as mm

    def gated(key, value):
        print("printed by a function")
        while not os.path.exists("go"):
            time.sleep(0.01)
        yield key, value

    with mm.local(workers=1), mm.options(name="[red]name\\x1b]0;title\\x07"):
        print(mm.from_pairs({"a": 1}).map(gated).reduce("sum").collect())
"""


def test_a_terminal_shows_each_stage_while_stdout_stays_clean(tmp_path):
    screen, terminal = pty.openpty()
    shown = bytearray()

    def shows(text):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 1 << 16))
        return text in shown

    with subprocess.Popen(
        [sys.executable, write_script(tmp_path, GATED_JOB)],
        cwd=tmp_path,
        env=environment(TERM="xterm", COLUMNS=120),
        stdout=subprocess.PIPE,
        stderr=terminal,
    ) as script:
        try:
            wait_until(lambda: shows(b"0/1 tasks") and shows(b"stage 0") and shows(b"stage 1"))
            (tmp_path / "go").touch()
            wait_until(lambda: shows(b"") and script.poll() is not None)
            assert script.stdout.read() == b"printed by a function\n[('a', 1)]\n"
        finally:
            script.kill()
            os.close(screen)
            os.close(terminal)
    assert rb"[red]name\x1b]0;title\x07" in shown and b"\x07" not in shown
    assert b"printed by" not in shown
