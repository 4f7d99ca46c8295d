"""Random names that one server core answers, beside PowerDNS, Knot and NSD; then real names under
a flood. Arguments: the hooks to measure.
"""

import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lab import SERVER4, dns, lines, packets

NAMES = [f"host{number}.example.com" for number in range(100_000)]
RECORDS = [dns.soa("example.com"), ("example.com", 3600, "NS", "host1.example.com"),
           *((name, 3600, "A", "192.0.2.1") for name in NAMES)]
REQUEST = dns.query("r########.example.com", extra=dns.opt())
GUARD = ("--filter", "names", "--protocol", "dns", "--listen", f"{SERVER4}:53")
KNOT = """server:\n  listen: {address}@53\n  udp-workers: 1\n  rundir: {folder}
database:\n  storage: {folder}\nzone:\n  - domain: example.com\n    file: {folder}/zone\n"""
NSD = """server:\n  ip-address: {address}\n  username: ""\n  zonesdir: {folder}\n  pidfile: ""
  database: ""\n  zonelistfile: list\n  xfrdfile: ""\n  rrl-ratelimit: 0\n  logfile: /dev/null
remote-control:\n  control-enable: no\nzone:\n  name: example.com\n  zonefile: zone\n"""


def start_other(command, configuration):
    (folder / "conf").write_text(configuration.format(address=SERVER4, folder=folder))
    process = rig.server.start(*packets.SERVER_CORE, *command, "-c", folder / "conf",
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    rig.server.wait_for_port(SERVER4, 53)
    time.sleep(1)
    return process


def best_of(process, offered):
    with packets.dropping(rig.client, "xdp") as replies:
        best = rig.best_rate(replies, 53, REQUEST, offered)
    process.terminate()
    process.wait()
    return best


def share_answered(rate, count=5000):
    """Of queries for real names, sent over two seconds and never repeated, during a flood."""
    sock = rig.client.connect(SERVER4, 53, socket.SOCK_DGRAM, timeout=1)
    sock.setsockopt(socket.SOL_SOCKET, 33, 1 << 26)  # SO_RCVBUFFORCE
    flood = packets.start_flood(rig.client, 53, REQUEST, 3.5, rate, prefix=("taskset", "-c", "0"))
    time.sleep(0.5)
    began, answered = time.monotonic(), set()
    for number in range(count):
        sock.send(dns.query(NAMES[number * 17], number=number))
        time.sleep(max(0, began + 2 * number / count - time.monotonic()))
    time.sleep(0.5)
    sock.setblocking(False)
    try:
        while reply := sock.recv(2000):
            answered |= {reply[:2]} if reply[3] & 15 == 0 and reply[7] == 1 else set()
    except BlockingIOError:
        flood.wait()
    return len(answered) / count


with tempfile.TemporaryDirectory() as name, packets.rig() as rig:
    folder = Path(name)
    (folder / "zone").write_text(lines(["$ORIGIN .", *("%s %s %s %s" % each for each in RECORDS)]))
    powerdns = dns.PowerDNS(rig.server, folder, {"example.com": RECORDS})
    powerdns.load()
    peers = {"PowerDNS": best_of(powerdns.start(SERVER4, prefix=packets.SERVER_CORE), 5000),
             "Knot": best_of(start_other(["knotd"], KNOT), 5e4),
             "NSD": best_of(start_other(["nsd", "-d"], NSD), 5e4)}
    print("| server | answers a second |", " | ".join(f"× {peer}" for peer in peers), "|")
    print("|---" * 5 + "|")
    for peer, rate in peers.items():
        print(f"| {peer} | {rate:,.0f} | | | |", flush=True)
    for hook in sys.argv[1:] or ("xdp", "tc"):
        with packets.dropping(rig.client, "xdp") as replies, rig.guarded(hook, *GUARD):
            rate = rig.best_rate(replies, 53, REQUEST, 4e5)
        print(f"| guard at {hook} | {rate:,.0f} |",
              " | ".join(f"{rate / other:.1f}" for other in peers.values()), "|", flush=True)

    offered = 10 * peers["PowerDNS"]
    print(f"\nReal names answered under a flood of {offered:,.0f} a second:")
    powerdns.start(SERVER4, prefix=packets.SERVER_CORE)
    for hook in sys.argv[1:] or ("xdp", "tc"):
        with rig.guarded(hook, *GUARD):
            print(f"  guard at {hook}: {share_answered(offered):.2%}", flush=True)
            if hook == "xdp":
                rig.steer(hook, threaded=False)
                print(f"  the same, in softirq: {share_answered(offered):.2%}", flush=True)
    print(f"  no guard: {share_answered(offered):.2%}")
