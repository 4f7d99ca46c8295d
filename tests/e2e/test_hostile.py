"""No wrong reply, changed value or hang, whatever the network does to a guarded stream.

tests/bench/hostile.py is the long version.
"""

import time

import pytest

import lab
from lab import hostile


@pytest.fixture
def far():
    """A client's host, not yet linked."""
    with lab.Host() as made:
        yield made


@pytest.fixture(params=hostile.SERVERS)
def protocol(request):
    return request.param


def converse(protocol, *arguments, **keywords):
    return hostile.converse(hostile.SERVERS[protocol][1], *arguments, **keywords)


def test_every_fault_at_once(host, far, protocol):
    hostile.link(host, far, hostile.EVERY_FAULT)
    hostile.lose_at_tc(host, "after")
    hostile.serve(host, protocol)
    tally = converse(protocol, far, 12_000, 32)
    outcomes = hostile.outcomes(host)
    assert tally["stopped"] > tally["absent"] / 10
    assert outcomes["bad_checksum"] and outcomes["split"]
    # No framer lost its place.
    assert not outcomes["unknown_syntax"] + outcomes["ambiguous"] + outcomes["older"]


def test_attach_detach_and_upgrade_in_mid_stream(host, far, protocol):
    hostile.link(host, far, hostile.EVERY_FAULT, seed=2)
    attach = hostile.serve(host, protocol)

    def meanwhile():
        time.sleep(0.1)
        host.bloomgate("upgrade")
        host.bloomgate("detach", "eth0", "--listen", lab.endpoint(
            lab.SERVER4, hostile.SERVERS[protocol][0].PORT))
        attach()
        host.bloomgate("detach", "eth0")
        attach()

    assert converse(protocol, far, 12_000, 48, seed=2, meanwhile=meanwhile)["stopped"]


@pytest.mark.parametrize("loss, share", [(0, 0.98), (10, 0.90)])
def test_share_of_absent_requests_stopped(host, far, protocol, loss, share):
    hostile.link(host, far, hostile.Faults(lose=loss))
    hostile.serve(host, protocol)
    tally = converse(protocol, far, 30_000, 16, depth=64, only_reads=True)
    assert tally["stopped"] >= share * tally["absent"], hostile.outcomes(host)
