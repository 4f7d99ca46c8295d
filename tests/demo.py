"""`make demo`: floods of keys that do not exist, without and with a guard, on real servers."""

import http.client
import random
import re
import shlex
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time

import lab
from lab import SERVER4, memcached, packets, redis

USERS = 1_000_000
REGULARS = range(1, USERS, USERS // 200)
SECONDS = 3
SHOP_PORT = 8080
HERE = lab.ROOT / "tests/demo"


def show(host, *command, lines=None):
    print("\n$", shlex.join(map(str, command)))
    output = host.run(lab.BLOOMGATE if command[0] == "bloomgate" else command[0], *command[1:],
                      cwd=folder, status=None if command[1] == "check" else 0).stdout.splitlines()
    print(*output[:lines], *["..."] * (len(output[:lines]) < len(output)), sep="\n", flush=True)


def compare(without, guarded):
    print(f"\n{'':34}{'no guard':>12}{'guarded':>12}")
    for name, value in without.items():
        digits = 2 * isinstance(value, float)
        print(f"{name:34}{value:12,.{digits}f}{guarded[name]:12,.{digits}f}", flush=True)


def make_database():
    with sqlite3.connect(f"{folder}/shop.db") as database:
        database.execute("CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT)")
        database.executemany("INSERT INTO users VALUES (?, 'user ' || ?1)",
                             ((number,) for number in range(1, USERS + 1)))
    database.close()


def flood_shop():
    """Real users keep asking for their pages while wrk asks for users that do not exist."""
    shop = client.start(sys.executable, HERE / "shop.py", f"{folder}/shop.db", SERVER4, SHOP_PORT)
    client.wait_for_port("127.0.0.1", SHOP_PORT)
    browser = http.client.HTTPConnection("shop")
    browser.sock = client.connect("127.0.0.1", SHOP_PORT)

    def get(path):
        browser.request("GET", path)
        return browser.getresponse().read()

    def visit(number):
        began = time.perf_counter()
        assert get(f"/users/{number}") == b"user %d" % number, "a real user was refused"
        return 1000 * (time.perf_counter() - began)

    for number in REGULARS:
        visit(number)
    before, waits = int(get("/queries")), []
    wrk = client.start("wrk", "-t1", "-c32", f"-d{SECONDS}s", "-s", HERE / "absent.lua",
                       f"http://127.0.0.1:{SHOP_PORT}", stdout=subprocess.PIPE)
    while wrk.poll() is None:
        waits.append(visit(random.choice(REGULARS)))
    requests = int(re.search(r"(\d+) requests in", wrk.stdout.read())[1])
    queries = int(get("/queries")) - before
    shop.kill()
    shop.wait()
    redis_client = redis.Client(client)
    redis_client.ask("FLUSHALL")
    redis_client.close()
    return {"database queries": queries,
            "requests served a second": (requests + len(waits)) // SECONDS,
            "real users wait, median, ms": statistics.median(waits),
            "real users wait, 99th centile, ms": statistics.quantiles(waits, n=100)[98]}


def flood_memcached():
    before = memcached.gets_seen(server, SERVER4)
    sent = packets.flood(client, memcached.PORT, memcached.datagram(b"get user:9########\r\n"), 1,
                         rate=50_000)
    return {"requests sent": sent,
            "requests that reached memcached": memcached.gets_seen(server, SERVER4) - before}


def attach(protocol, port, *options):
    show(server, "bloomgate", "attach", "eth0", "--filter", "users", "--protocol", protocol,
         "--listen", f"{SERVER4}:{port}", "--key", "user:{key}", "--sentinel", "*", *options)


with tempfile.TemporaryDirectory() as folder, lab.Host() as server, lab.Host() as client:
    lab.link(server, client)
    client.run("ethtool", "-K", "eth0", "tx-udp-segmentation", "off")
    print(f"== A database of {USERS:,} users becomes a bitmap in a BPF array map")
    make_database()
    show(server, "bloomgate", "load", "users", "sqlite:shop.db", "--table", "users", "--column",
         "id", "--new-keys", "none")
    show(server, "bloomgate", "check", "users", 42, 2 * USERS)
    show(server, "bpftool", "map", "dump", "pinned", server.pin_root / "filters/users/bitmap",
         lines=6)

    print(f"\n== An application over Redis, flooded for {SECONDS} s with users that do not exist")
    redis.start(server, SERVER4)
    without = flood_shop()
    attach("redis", redis.PORT)
    guarded = flood_shop()
    compare(without, guarded)
    fewer = without["database queries"] / max(guarded["database queries"], 1)
    print(f"\nThe database saw {fewer:.0f} times fewer queries, and no real user was refused.")

    print("\n== memcached over UDP, where the kernel answers by itself")
    memcached.start(server, SERVER4)
    without = flood_memcached()
    attach("memcached-udp", memcached.PORT, "--clients", "198.51.100.0/24")
    compare(without, flood_memcached())
    show(server, "bloomgate", "status")
