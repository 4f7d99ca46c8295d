"""The memcached-udp guard, between real sockets and a real memcached."""

import pytest

import lab
from lab import SERVER4, SERVER6, memcached

HOOKS = ["xdp", "xdp-generic", "tc"]
MISS = "END\r\n"


def attach(host, *options, address=SERVER4, iface="eth0", port=memcached.PORT, run=None):
    return (run or host.bloomgate)(
        "attach", iface, "--filter", "users", "--protocol", "memcached-udp",
        "--listen", lab.endpoint(address, port), "--clients", "any", *options)


@pytest.fixture
def served(host, client):
    """Users 1 to 1000 exist, and user 7 is cached. No absent key passes by chance."""
    host.load("users", range(1, 1001), "--key-type", "int", "--fp-rate", "1e-9")
    client.run("ethtool", "-K", "eth0", "gro", "on")
    memcached.start(host, SERVER4, SERVER6, "127.0.0.1", "::1")
    assert memcached.Client(client, SERVER4).ask("set user:7 0 0 5\r\nseven") == "STORED\r\n"


@pytest.mark.parametrize("offload", ["on", "off"])
@pytest.mark.parametrize("hook", HOOKS)
def test_absent_keys_are_answered_without_the_server(host, client, served, hook, offload):
    for each in (host, client):
        each.run("ethtool", "-K", "eth0", "tx", offload, "rx", offload)
    for address in (SERVER4, SERVER6):
        attach(host, "--hook", hook, "--key", "user:{key}", "--sentinel", "*", address=address)
        asker = memcached.Client(client, address)
        for key in ("user:1001", "user:10001"):
            assert asker.ask(f"get {key}") == f"VALUE {key} 0 1\r\n*\r\nEND\r\n"
        assert asker.ask("get user:7") == "VALUE user:7 0 5\r\nseven\r\nEND\r\n"
        assert asker.ask("get user:8") == MISS
    assert memcached.gets_seen(host, SERVER4) == 4
    assert [(guard["hook"], guard["stopped"], guard["passed"])
            for guard in host.status()["guards"]] == [(hook, 2, 2)] * 2


@pytest.mark.parametrize("hook", ["auto", "xdp-generic"])
@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_loopback(host, served, hook, address):
    attach(host, "--hook", hook, iface="lo", address=address)
    assert memcached.Client(host, address).ask("get 5000") == MISS
    assert memcached.gets_seen(host, SERVER4) == 0
