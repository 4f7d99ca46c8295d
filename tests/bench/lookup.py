"""Lookups in BPF beside the kernel's own Bloom filter map. Arguments: counts of keys."""

import json
import sys

import lab

print("| keys | bytes | key is | kernel's map, ns | hash and probe, ns | whole lookup, ns |")
print("|---|---|---|---|---|---|")
with lab.Host() as host:
    for keys in map(int, sys.argv[1:] or (1_000_000, 10_000_000, 100_000_000)):
        for length in (16, 64):
            done = host.run(lab.BUILD / "tests/bench/lookup", keys, length, timeout=900)
            run = json.loads(done.stdout)
            for case in ("absent", "present"):
                theirs, *ours = (run[f"{kind} {case}"] for kind in ("kernel", "probe", "whole"))
                assert all(each["hits"] == 1 if case == "present" else each["hits"] < 0.011
                           for each in (theirs, *ours)), run
                cells = (f"{each['ns']:.1f} ({theirs['ns'] / each['ns']:.1f}×)" for each in ours)
                print(f"| {keys // 10**6}M | {length} | {case} | {theirs['ns']:.1f} |",
                      " | ".join(cells), "|", flush=True)
