import pytest

import lab


@pytest.fixture
def host():
    """The server's host."""
    with lab.Host() as made:
        yield made


@pytest.fixture
def client(host):
    """Another host, linked to the server's."""
    with lab.Host() as made:
        lab.link(host, made)
        yield made
