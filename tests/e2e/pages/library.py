import os
from pathlib import Path

import lab


def prepare(page):
    page.host.run("make", "-C", lab.ROOT, f"BUILD={os.environ['BUILD']}", "install")
    # A sanitized library needs a sanitized program.
    compiler = Path("/usr/local/bin/cc")
    compiler.write_text('#!/bin/sh\nexec gcc -Wall -Wextra -Werror $CFLAGS "$@"\n')
    compiler.chmod(0o755)
