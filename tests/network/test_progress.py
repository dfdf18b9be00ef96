"""Progress and reports as a terminal shows them."""

import os
import pty
import re
import select
import signal
import subprocess
import termios
import zipfile
from contextlib import suppress

import pytest
from support.server import Trickle

ERASE = re.compile(r"\x1b\[(\d+)A\x1b\[J")
COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Terminal:
    def __init__(self, project, columns, *arguments):
        self.fd, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, columns))
        command = [project.envbuild.binary, *(arguments or ("build", project.manifest, "--no-verify"))]
        self.process = subprocess.Popen(
            command, env=project.envbuild.env, cwd=project.envbuild.directory, stdout=theirs, stderr=theirs
        )
        os.close(theirs)
        self.output = b""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)

    def screen(self):
        lines = []
        for line in self.output.decode().split("\r\n")[:-1]:
            for count in ERASE.findall(line):
                del lines[-int(count) :]
            lines.append(ERASE.sub("", line))
        return lines

    def read(self, until=None):
        """Up to a line that fits `until`, which is returned, or to the program's end."""
        with suppress(OSError):
            while select.select([self.fd], [], [], 60)[0]:
                self.output += os.read(self.fd, 1 << 16)
                if until and (found := [line for line in self.screen() if re.search(until, line)]):
                    return found[0]
        assert not until, self.output


@pytest.mark.parametrize("columns, shown", [(80, r"large-1.0-py3-none-any.whl +\[=* +\] "), (40, r"large-1.0-py3\S* ")])
def test_a_bar_fits_the_terminal_and_is_erased(project, server, index, columns, shown):
    index.add("large", "1.0", files={"large/data": bytes(12_000_000)}, compression=zipfile.ZIP_STORED)
    project.given(packages=["large"]).resolve()

    server.always("*.whl", Trickle())
    with Terminal(project, columns) as terminal:
        bar = terminal.read(until="of 12.0 MB")
        assert re.fullmatch(rf"  {shown}[\d.]+ .?B of 12.0 MB", bar) and len(bar) < columns
        terminal.process.send_signal(signal.SIGINT)
        terminal.read()
        assert terminal.process.wait() == -signal.SIGINT and not project.output.exists()

    with Terminal(project, columns) as terminal:
        terminal.read(until="of 12.0 MB")
        server.hurry.set()
        terminal.read()
        assert terminal.process.wait() == 0
    (left,) = [line for line in terminal.screen() if "large-1.0" in line]
    assert re.fullmatch(r"  large-1.0-py3-none-any.whl: 12.0 MB in [\d.]+ s", left)


def test_a_finding_is_wrapped_to_a_narrow_terminal(project, tmp_path):
    (tmp_path / "log").write_text("CUDA error: no kernel image is available for execution on the device\n")
    with Terminal(project, 60, "explain", tmp_path / "log") as terminal:
        terminal.read()
    # A `command` stays whole, so that it can be pasted.
    prose = [COLOUR.sub("", line) for line in terminal.screen() if "`" not in line]
    assert 50 < max(map(len, prose)) <= 60
