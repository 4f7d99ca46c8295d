"""The library beside libbloom. Arguments: cases such as 10M:bytes:16 (keys, key type, length)."""

import json
import sys

import lab

KINDS = ["bytes:8", "bytes:16", "bytes:23", "bytes:64", "int:10", "uuid:36"]
CASES = [f"{keys}:{kind}" for keys in ("10M", "100M") for kind in KINDS]
HITS = {"present": (1, 1), "absent": (0.009, 0.011), "mixed": (0.5, 0.51), "mark": (0.009, 0.05)}

print("| keys | type | bytes | operation | libbloom, ns | single, ns | batch, ns |")
print("|---|---|---|---|---|---|---|")
for case in sys.argv[1:] or CASES:
    with lab.Host() as host:
        done = host.run(lab.BUILD / "tests/bench/library", *case.split(":"), timeout=900)
    run = json.loads(done.stdout)
    for operation, (least, most) in HITS.items():
        theirs, *ours = (run[f"{kind} {operation}"] for kind in ("libbloom", "single", "batch"))
        assert all(least <= each["hits"] <= most for each in ours), run
        cells = (f"{each['ns']:.0f} ({theirs['ns'] / each['ns']:.1f}×)" for each in ours)
        print("|", " | ".join([*case.split(":"), operation, f"{theirs['ns']:.0f}", *cells]), "|",
              flush=True)
