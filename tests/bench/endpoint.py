"""Server CPU for BF.EXISTS of an absent key, beside a GET miss in Redis. Arguments: counts of keys.

Redis caches a tenth of the keys that the filter holds.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import lab
from lab import redis, resp

ROUNDS = 5
REQUESTS = {1: 20_000, 16: 320_000}
SERVER_CPU, CLIENT_CPU = sorted(os.sched_getaffinity(0))[:2]


def cpu_time(process):
    """Nanoseconds, with the network stack's work that is done on the process's behalf."""
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat"))


def cost(host, server, place, depth, *command):
    before = cpu_time(server)
    host.run("taskset", "-c", CLIENT_CPU, "redis-benchmark", "-s" if "/" in place else "-p", place,
             "-c", 50, "-P", depth, "-n", REQUESTS[depth], "-r", 10**9, "-q", *command)
    return (cpu_time(server) - before) / REQUESTS[depth]


def measure(host, keys, folder):
    places = {"TCP": (str(redis.PORT), str(resp.PORT)), "Unix": (f"{folder}/r", f"{folder}/b")}
    numbers = host.start("seq", 1, keys, stdout=subprocess.PIPE)
    host.bloomgate("load", "users", "-", stdin=numbers.stdout)
    peer = redis.start(host, resp.ADDRESS, options=["--enable-debug-command", "local",
                                                    "--unixsocket", places["Unix"][0]])
    assert host.run("redis-cli", "DEBUG", "POPULATE", keys // 10).stdout == "OK\n"
    with resp.serve(host) as daemon:
        with resp.Client(host) as client:
            absent = [f"{number:012}" for number in range(1000)]
            assert client.ask("BF.MEXISTS", "users", *absent).count(":0") > 970
        for transport, (there, here) in places.items():
            daemon.reload(resp.config(resp_listen=here))
            for depth in REQUESTS:
                rounds = [(cost(host, peer, there, depth, "GET", "user:__rand_int__"),
                           cost(host, daemon.process, here, depth,
                                "BF.EXISTS", "users", "__rand_int__")) for _ in range(ROUNDS)]
                theirs, ours = map(statistics.median, zip(*rounds))
                print(f"| {keys:,} | {transport} | {depth} | {theirs:.0f} | {ours:.0f} "
                      f"| {ours / theirs:.2f} |", flush=True)


os.sched_setaffinity(0, [SERVER_CPU])
print("| keys | socket | depth | Redis GET, ns | BF.EXISTS, ns | ratio |")
print("|---|---|---|---|---|---|")
for count in map(int, sys.argv[1:] or (10_000, 10_000_000, 100_000_000)):
    with lab.Host() as made, tempfile.TemporaryDirectory() as scratch:
        measure(made, count, scratch)
