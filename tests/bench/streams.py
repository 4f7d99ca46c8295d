"""What the stream guards save a server, and what they cost the traffic that passes.

Each figure is the median of pairs of short runs, without and with the guard, in turn.
Arguments: the numbers of the rows to measure.
"""

import re
import statistics
import sys
from pathlib import Path

import lab
from lab import SERVER4, nginx, packets, redis

PAIRS = 15
FIRST = 10**12  # redis-benchmark's random numbers have 12 digits
USERS = 1_000_000
PRESENT, ABSENT = "user:1__rand_int__", "user:2__rand_int__"
OTHER_PORT = 6380
CLIENT_CORE = ("taskset", "-c", "0")


def redis_rate(requests, *words, depth=1, port=redis.PORT, keys=USERS):
    done = client.run(*CLIENT_CORE, "redis-benchmark", "-h", SERVER4, "-p", port, "--csv",
                      "-n", requests, "-P", depth, "-r", keys, *words)
    return float(done.stdout.split("\n")[-2].split('","')[1])


def redis_cpu(requests):
    """Microseconds for each GET of an absent key."""
    def spent():
        return int(Path(f"/proc/{cache.pid}/schedstat").read_text().split()[0])
    before = spent()
    redis_rate(requests, "GET", ABSENT)
    return (spent() - before) / requests / 1000


def http_rate():
    done = client.run(*CLIENT_CORE, "wrk", "-t1", "-c50", "-d1",
                      f"http://{SERVER4}:{nginx.PORT}/users/42")
    return float(re.search(r"Requests/sec: *(\S+)", done.stdout)[1])


def compare(name, measure, guarded=None, attach=redis.attach, pairs=PAIRS):
    without, with_guard = [], []
    for turn in range(2 * pairs):
        if turn % 4 in (0, 3):
            without.append(measure())
            continue
        attach(server)
        with_guard.append((guarded or measure)())
        server.bloomgate("detach", "eth0")
    ratios = statistics.quantiles([b / a for a, b in zip(without, with_guard)])
    print(f"| {name} | {statistics.median(without):,.1f} | {statistics.median(with_guard):,.1f} | "
          f"{ratios[1]:.3f} ({ratios[0]:.3f} to {ratios[2]:.3f}) |", flush=True)


ROWS = [
    lambda: compare("Redis's µs for an absent key: two misses, or one sentinel",
                    lambda: 2 * redis_cpu(30_000), lambda: redis_cpu(30_000)),
    lambda: compare("GET a second, depth 1", lambda: redis_rate(50_000, "GET", PRESENT)),
    lambda: compare("GET a second, depth 16",
                    lambda: redis_rate(320_000, "GET", PRESENT, depth=16)),
    lambda: compare("SET a second, depth 16",
                    lambda: redis_rate(240_000, "SET", PRESENT, "x" * 100, depth=16)),
    lambda: compare("SET of 64 KB a second",
                    lambda: redis_rate(8_000, "SET", "big:__rand_int__", "x" * 65536, keys=100)),
    lambda: compare("GET of 64 KB a second",
                    lambda: redis_rate(8_000, "GET", "big:__rand_int__", keys=100)),
    lambda: compare("GET a second on another port",
                    lambda: redis_rate(50_000, "GET", PRESENT, port=OTHER_PORT)),
    lambda: compare("nginx's requests a second", http_rate, attach=nginx.attach, pairs=9),
]

with lab.Host() as server, lab.Host() as client:
    lab.link(server, client)
    server.load("users", [42, *range(FIRST, FIRST + USERS)], "--key-type", "int")
    cache = redis.start(server, SERVER4, prefix=packets.SERVER_CORE)
    redis.start(server, SERVER4, port=OTHER_PORT, prefix=packets.SERVER_CORE)
    nginx.start(server, SERVER4, prefix=packets.SERVER_CORE)
    redis_rate(2 * USERS, "SET", PRESENT, "x" * 100, depth=200)
    redis_rate(2_000, "SET", "big:__rand_int__", "x" * 65536, keys=100)
    print("| | no guard | guard | ratio (quartiles) |\n|---|---|---|---|")
    for number in sys.argv[1:] or range(len(ROWS)):
        ROWS[int(number)]()
