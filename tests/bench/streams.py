"""What the stream guards save a server, and what they cost the traffic that passes.

The server has two links to the client, of which one is guarded. Each figure is the median of pairs
of runs, one on each link, each long enough that TCP's start is a small part of it. On veth the
server's receive path, and so the guard, runs on the client's core; a second table steers it to the
server's. Arguments: `client` or `server` for one table, then the numbers of its rows.
"""

import re
import statistics
import subprocess
import sys
from pathlib import Path

import lab
from lab import SERVER4, nginx, packets, redis

UNGUARDED = "203.0.113.1"
FIRST = 10**12  # redis-benchmark's random numbers have 12 digits
USERS = 1_000_000
PRESENT, ABSENT, BIG = "user:1__rand_int__", "user:2__rand_int__", "big:__rand_int__"
OTHER_PORT = 6380
BROWSER = ["User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
           "Accept: application/json, text/plain, */*", "Accept-Language: en-GB,en;q=0.5",
           "Accept-Encoding: gzip, deflate, br, zstd", "Referer: https://shop.example/users",
           "Cookie: session=" + "0123456789abcdef" * 20, "Sec-Fetch-Dest: empty",
           "Sec-Fetch-Mode: cors", "Sec-Fetch-Site: same-origin", "X-Forwarded-For: 192.0.2.7"]
CLIENT_CORE = ("taskset", "-c", "0")


def redis_rate(requests, *words, depth=1, port=redis.PORT, keys=USERS):
    def measure(address):
        done = client.run(*CLIENT_CORE, "redis-benchmark", "-h", address, "-p", port, "--csv",
                          "-n", requests, "-P", depth, "-r", keys, *words)
        return float(done.stdout.split("\n")[-2].split('","')[1])
    return measure


def absent_cpu(address, requests=12_000):
    """Without a guard an absent key takes two requests, here two misses."""
    def spent():
        return int(Path(f"/proc/{cache.pid}/schedstat").read_text().split()[0])
    before = spent()
    redis_rate(requests * (2 if address == UNGUARDED else 1), "GET", ABSENT)(address)
    return (spent() - before) / requests


def http_rate(*headers):
    def measure(address):
        done = client.run(*CLIENT_CORE, "wrk", "-t1", "-c50", "-d1", *(f"-H{h}" for h in headers),
                          f"http://{address}:{nginx.PORT}/users/42")
        return float(re.search(r"Requests/sec: *(\S+)", done.stdout)[1])
    return measure


def compare(name, measure, pairs=21):
    runs = {UNGUARDED: [], SERVER4: []}
    for turn in range(2 * pairs):
        address = UNGUARDED if turn % 4 in (0, 3) else SERVER4
        runs[address].append(measure(address))
    low, middle, high = statistics.quantiles(b / a for a, b in zip(*runs.values()))
    print(f"| {name} |", *(f"{statistics.median(each):,.0f} |" for each in runs.values()),
          f"{middle:.3f} ({low:.2f} to {high:.2f}) |", flush=True)


def steer(core):
    subprocess.run(["ip", "netns", "exec", server.name, "sh", "-c",
                    "tee /sys/class/net/eth?/queues/rx-*/rps_cpus"],
                   input=b"2" if core == "server" else b"0", check=True, capture_output=True)


ROWS = [
    ("Redis's CPU for an absent key, ns", absent_cpu),
    ("GET, depth 1", redis_rate(30_000, "GET", PRESENT)),
    ("GET, depth 16", redis_rate(250_000, "GET", PRESENT, depth=16)),
    ("SET, depth 16", redis_rate(200_000, "SET", PRESENT, "x" * 100, depth=16)),
    ("SET of 64 KB", redis_rate(15_000, "SET", BIG, "x" * 65536, keys=100)),
    ("GET of 64 KB", redis_rate(15_000, "GET", BIG, keys=100)),
    ("GET on another port", redis_rate(30_000, "GET", PRESENT, port=OTHER_PORT)),
    ("nginx, one header", http_rate(), 15),
    ("nginx, a browser's headers", http_rate(*BROWSER), 15),
    ("nginx, a connection for each request", http_rate("Connection: close"), 15),
]

with lab.Host() as server, lab.Host() as client:
    lab.link(server, client)
    server.run("ip", "link", "add", "eth1", "type", "veth", "peer", "eth1", "netns", client.name)
    for host, own in ((server, UNGUARDED), (client, "203.0.113.2")):
        host.run("ip", "-batch", "-", input=f"address add {own}/24 dev eth1\nlink set eth1 up\n")
        host.run("sysctl", "net.ipv4.tcp_max_tw_buckets=0")  # or the client runs out of ports
    server.load("users", [42, *range(FIRST, FIRST + USERS)], "--key-type", "int")
    cache = redis.start(server, SERVER4, UNGUARDED, prefix=packets.SERVER_CORE)
    redis.start(server, SERVER4, UNGUARDED, port=OTHER_PORT, prefix=packets.SERVER_CORE)
    nginx.start(server, SERVER4, UNGUARDED, prefix=packets.SERVER_CORE)
    redis.attach(server)
    nginx.attach(server)
    redis_rate(USERS, "SET", PRESENT, "x" * 100, depth=200)(UNGUARDED)
    redis_rate(1_000, "SET", BIG, "x" * 65536, keys=100)(UNGUARDED)
    for core in sys.argv[1:2] or ("client", "server"):
        steer(core)
        print(f"| on the {core}'s core | no guard | guard | ratio (quartiles) |\n|---|---|---|---|")
        for number in sys.argv[2:] or range(len(ROWS)):
            compare(*ROWS[int(number)])
