"""Loading from a database, in the same words for each kind."""

import contextlib
import fcntl
import os
import re
import subprocess
from pathlib import Path

from . import BLOOMGATE, wait_until

EXACT = ["--fp-rate", "1e-9"]


def column(table="users", name="id", new_keys="none"):
    return ["--table", table, "--column", name, "--new-keys", new_keys]


def query(sql, new_keys="none"):
    return ["--query", sql, "--new-keys", new_keys]


def load(host, source, *options, **settings):
    """Loads the filter `users` so that no absent key passes by chance, and returns its status."""
    host.bloomgate("load", "users", source, *options, *EXACT, **settings)
    return host.filter("users")


def start_load(host, source, *options):
    return host.start(BLOOMGATE, "load", "users", source, *options, *EXACT,
                      stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


@contextlib.contextmanager
def held_load(host, source, *options):
    """A load that has opened its source, and begins its scan when the block ends."""
    host.load("other", [1])
    root = os.open(host.pin_root, os.O_RDONLY)
    fcntl.flock(root, fcntl.LOCK_EX)
    loading = start_load(host, source, *options)
    wait_until(lambda: re.search(f"-> FLOCK .* {loading.pid} ", Path("/proc/locks").read_text()),
               "the load")
    yield loading
    os.close(root)


def counts(status):
    return status["key_type"], status["keys"], status["skipped"]


# On either side of each power of ten that a signed 64-bit integer holds.
EDGES = sorted({sign * (10 ** power + step)
                for power in range(19) for step in (-1, 0, 1) for sign in (1, -1)}
               | {-2 ** 63, 2 ** 63 - 1, 8_999_999_999_999_999_999, 1234567890123456789})
