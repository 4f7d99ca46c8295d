"""Floods of datagrams from core 0 to a server on core 1, and programs that count packets."""

import contextlib
import json
import statistics
import subprocess

from . import BLOOMGATE, BUILD, SERVER4, Host, endpoint, link

SERVER_CORE = ("taskset", "-c", "1")
FASTEST = 2e7


def start_flood(client, port, template, seconds, rate=FASTEST, address=SERVER4, prefix=()):
    """`template` holds ######## where digits go. The process prints how many it sent."""
    process = client.start(*prefix, BUILD / "tests/bench/flood", endpoint(address, port), seconds,
                           rate, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=False)
    process.stdin.write(template)
    process.stdin.close()
    return process


def flood(*arguments, **options):
    process = start_flood(*arguments, **options)
    sent = process.stdout.read()
    assert process.wait() == 0
    return int(sent)


@contextlib.contextmanager
def dropping(host, hook, priority=9, verb="drop"):
    """Drops or bounces UDP at one of eth0's hooks. Yields a function that counts the packets."""
    pins = f"/sys/fs/bpf/drop-{host.name}"
    host.run("bpftool", "prog", "loadall", BUILD / "tests/bench/drop.bpf.o", pins, "pinmaps", pins)
    mode = {"xdp": "xdpdrv", "xdp-generic": "xdpgeneric"}.get(hook)
    if mode:
        host.run("ip", "link", "set", "eth0", mode, "pinned", f"{pins}/{verb}_xdp")
    else:
        host.run("tc", "qdisc", "replace", "dev", "eth0", "clsact")
        host.run("tc", "filter", "add", "dev", "eth0", "ingress", "pref", priority, "bpf", "da",
                 "pinned", f"{pins}/{verb}_tc")

    def count():
        dump = json.loads(host.run("bpftool", "map", "dump", "pinned", f"{pins}/dropped").stdout)
        return sum(cpu["value"] for cpu in dump[0]["values"])

    yield count
    host.run(*(("ip", "link", "set", "eth0", mode, "off") if mode else
               ("tc", "filter", "del", "dev", "eth0", "ingress", "pref", priority)))
    host.run("rm", "-r", pins)


class Rig:
    """Two linked hosts, with the server's receiving on one core and the sender on the other."""

    def __init__(self, server, client):
        self.server, self.client = server, client
        # The server gets single packets, as from a wire, and the client takes replies from XDP.
        client.run("ethtool", "-K", "eth0", "tx-udp-segmentation", "off", "gro", "on")
        self.steer("tc")

    def steer(self, hook, threaded=True):
        """Native XDP runs in one kernel thread; every other way in is steered to core 1."""
        setting = (f"echo 0 > queues/rx-0/rps_cpus; echo {threaded:d} > threaded" if hook == "xdp"
                   else "echo 2 > queues/rx-0/rps_cpus")
        subprocess.run(["ip", "netns", "exec", self.server.name, "sh", "-ec",
                        f"cd /sys/class/net/eth0; {setting}"], check=True)

    @contextlib.contextmanager
    def guarded(self, hook, *options):
        self.server.run(BLOOMGATE, "attach", "eth0", "--hook", hook, "--clients", "any", *options)
        self.steer(hook)
        yield
        self.server.bloomgate("detach", "eth0")
        self.steer("tc")

    def rate(self, count, port, template, offered=FASTEST, seconds=0.5, rounds=1):
        """How fast count() rises under a flood: the median round."""
        def once():
            before = count()
            flood(self.client, port, template, seconds, offered, prefix=("taskset", "-c", "0"))
            return (count() - before) / seconds
        return statistics.median(once() for _ in range(rounds))

    def best_rate(self, count, port, template, offered):
        """Overload costs a server dearly, so the offer rises in steps until it falls behind."""
        best = 0
        for step in (1.3, 1.04):
            for _ in range(40):
                got = max(self.rate(count, port, template, offered, 0.25) for _ in range(2))
                best = max(best, got)
                if got < 0.92 * offered:
                    break
                offered *= step
            offered = best
        return best


@contextlib.contextmanager
def rig():
    with Host() as server, Host() as client:
        link(server, client)
        yield Rig(server, client)
