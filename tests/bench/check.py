"""`check` and `add` through the CLI: one key at several sizes of filter, and a stream of keys."""

import statistics
import subprocess
import tempfile
import time

import lab

KEYS = 10_000_000
ABSENT = range(2 * KEYS, 2 * KEYS + 51)


def seconds(*words, stdin=None):
    began = time.perf_counter()
    status = subprocess.call([lab.BLOOMGATE, *map(str, words)], stdin=stdin,
                             stdout=subprocess.DEVNULL)
    assert status in (0, 1), words
    return time.perf_counter() - began


print("| capacity | `check` of one key, ms | `add` of one key, ms | `check -`, keys/s "
      "| `add -`, keys/s |")
print("|---|---|---|---|---|")
with tempfile.NamedTemporaryFile() as loaded, tempfile.NamedTemporaryFile() as asked:
    subprocess.run(["seq", "1", str(KEYS)], stdout=loaded, check=True)
    subprocess.run(["seq", str(KEYS // 2), str(KEYS * 3 // 2 - 1)], stdout=asked, check=True)
    for capacity in ("20M", "100M", "1G"):
        seconds("load", "f", loaded.name, "--capacity", capacity)
        cells = [f"{1000 * statistics.median(seconds(command, 'f', n) for n in ABSENT):.1f}"
                 for command in ("check", "add")]
        for command in ("check", "add"):
            with open(asked.name) as keys:
                cells.append(f"{KEYS / seconds(command, 'f', '-', stdin=keys) / 1e6:.0f}M")
        print(f"| {capacity} |", " | ".join(cells), "|", flush=True)
        seconds("remove", "f")
