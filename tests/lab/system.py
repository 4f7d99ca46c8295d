"""A throw-away copy of this machine's system folders, to install into."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

FOLDERS = ["etc", "usr", "var"]


@contextlib.contextmanager
def scratch():
    """Meanwhile, what is written to FOLDERS is seen only under this tests/isolate, then lost."""
    with contextlib.ExitStack() as stack:
        def mount(kind, options, place):
            subprocess.run(["mount", "-n", "-t", kind, "-o", options, kind, place], check=True)
            stack.callback(subprocess.run, ["umount", "-n", "--lazy", place], check=True)

        layers = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        mount("tmpfs", "mode=755", layers)
        for name in FOLDERS:
            upper, work = layers / name, layers / f"{name}-work"
            upper.mkdir()
            work.mkdir()
            mount("overlay", f"lowerdir=/{name},upperdir={upper},workdir={work}", f"/{name}")
        yield layers
