"""The endpoint's addresses, password, limits and reloads."""

import socket
import stat

import pytest
import redis

import lab
from lab import SERVER4, resp
from lab.daemon import Daemon, section
from lab.redis import command

PASSWORD = "correct horse; #battery"


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / "password"
    path.write_text(f"\ufeff{PASSWORD}\r\n")
    return path


def is_listening(host, address, port):
    return bool(host.run("ss", "-Hltn", "src", lab.endpoint(address, port)).stdout)


@pytest.mark.parametrize("options, password, cause", [
    ({"resp_listen": "0.0.0.0:6390"}, None, "needs a password"),
    ({"resp_listen": "[::]:6390"}, None, "needs a password"),
    ({"resp_listen": f"{SERVER4}:6390"}, None, "needs a password"),
    ({"resp_listen": "localhost:6390"}, None, "takes an IP address and port"),
    ({"resp_listen": "/" + "x" * 107}, None, "too long"),
    ({"metrics_listen": "6390"}, None, "are both 127.0.0.1:6390"),
    ({"resp_password_file": "/missing"}, None, "cannot open resp-password-file /missing"),
    ({}, "\n", "is empty"),
    ({}, "one\ntwo\n", "takes one line"),
])
def test_bad_settings(host, secret, options, password, cause):
    if password:
        secret.write_text(password)
        options = {"resp_password_file": secret}
    daemon = Daemon(host, resp.config(**options), start=False)
    assert cause in host.refused("run", "--check", daemon.path)


def test_password(host, client, secret):
    with resp.serve(host, resp_listen=f"0.0.0.0:{resp.PORT}", resp_password_file=secret) as daemon:
        with resp.Client(client, SERVER4) as stranger:
            for line in ("BF.ADD f k", "BF.EXISTS f k", "PING", "MULTI", "HELLO 3"):
                assert stranger.ask(*line.split()).startswith("-NOAUTH")
            for login in ([PASSWORD[:-1]], [PASSWORD + "\0"], ["admin", PASSWORD]):
                assert stranger.ask("AUTH", *login).startswith("-WRONGPASS")
            assert stranger.read() == ""
        with resp.Client(client, SERVER4) as stranger:
            assert "16.0 KiB (before AUTH)" in stranger.ask("AUTH", "x" * 20000)
        assert host.status()["filters"] == []

        with resp.Client(client, SERVER4) as user:
            user.sock.sendall(command("HELLO", 3, "AUTH", "default", PASSWORD, "SETNAME", "app")
                              + command("BF.MEXISTS", "f", *range(5000)))
            assert user.read().startswith("%7 ") and user.read().count("#t") == 5000
            assert user.ask("RESET") == "+RESET" and user.ask("PING").startswith("-NOAUTH")
        with client.inside(), redis.Redis(SERVER4, resp.PORT, password=PASSWORD) as user:
            assert user.ping()
            secret.write_text("another")
            daemon.reload()
            assert user.ping()
            with pytest.raises(redis.RedisError, match="invalid username-password"):
                redis.Redis(SERVER4, resp.PORT, password=PASSWORD).ping()
        assert client.run("redis-cli", "-h", SERVER4, "-p", resp.PORT, "-3", "PING",
                          env={"REDISCLI_AUTH": "another"}).stdout == "PONG\n"
        assert PASSWORD not in daemon.log()


def test_a_client_that_never_logs_in_loses_its_place(host, secret):
    with resp.serve(host, resp_password_file=secret), resp.Client(host) as user:
        assert user.ask("AUTH", PASSWORD) == "+OK"
        with resp.Client(host) as stranger:
            assert stranger.read() == ""
        assert user.ask("PING") == "+PONG"


def test_unix_socket(host, tmp_path):
    path = tmp_path / "s"
    path.write_text("precious")
    daemon = Daemon(host, resp.config(resp_listen=path), start=False)
    assert f"cannot listen on {path}" in host.refused("run", daemon.path)
    assert path.read_text() == "precious"
    path.unlink()
    with daemon:
        daemon.start()
        daemon.kill()
        daemon.start()
        assert stat.S_IMODE(path.stat().st_mode) == 0o660
        host.bloomgate("run", daemon.path, status=2,
                       env={"BLOOMGATE_PIN_ROOT": f"{host.pin_root}2"})
        assert host.run("redis-cli", "-s", path, "PING").stdout == "PONG\n"
    assert not path.exists()


def test_reload_keeps_clients_and_changes_all_or_nothing(host, secret):
    with resp.serve(host) as daemon, resp.Client(host) as first:
        assert first.ask("PING") == "+PONG"
        with host.inside(), socket.create_server(("127.0.0.1", 9390)):
            daemon.reload(resp.config(resp_listen=6391, metrics_listen=9390))
        assert "cannot listen on 127.0.0.1:9390" in daemon.log()
        assert is_listening(host, "127.0.0.1", 6390) and not is_listening(host, "127.0.0.1", 6391)

        daemon.reload(resp.config(resp_listen="0.0.0.0:6390", resp_password_file=secret))
        with resp.Client(host, "127.0.0.2") as second:
            assert second.ask("PING").startswith("-NOAUTH")
        daemon.reload(resp.config(resp_listen="[::1]:6391"))
        assert not is_listening(host, "0.0.0.0", 6390)
        with resp.Client(host, "::1", 6391) as third:
            assert third.ask("PING") == first.ask("PING") == "+PONG"

        daemon.reload(section("daemon", metrics_listen="[::1]:9390"))
        assert first.read() == "" and is_listening(host, "::1", 9390)


def test_limit_on_clients(host):
    def is_served():
        with resp.Client(host) as client:
            try:
                return client.ask("PING") == "+PONG"
            except ConnectionError:
                return False

    with resp.serve(host, resp_max_clients=2), resp.Client(host) as first:
        with resp.Client(host), resp.Client(host) as third:
            assert third.read() == "-ERR max number of clients reached"
        lab.wait_until(is_served, "a free place")
        assert first.ask("PING") == "+PONG"


def test_limit_on_created_filters(host):
    with resp.serve(host, resp_memory="40MiB") as daemon:
        with resp.Client(host) as client:
            assert "40.0 MiB of resp-memory is left" in client.ask("BF.RESERVE", "a", 0.01, 10**8)
            assert "too large" in client.ask("BF.RESERVE", "a", 0.01, 2**63 - 1)
            assert "lowest" in client.ask("BF.RESERVE", "a", 1e-300, 10)
            assert host.status()["filters"] == []
            assert client.ask("BF.ADD", "a", 1) == client.ask("BF.ADD", "b", 1) == ":1"
        daemon.kill()
        daemon.start()
        with resp.Client(host) as client:
            assert "resp-memory" in client.ask("BF.ADD", "c", 1)
            host.load("a", [1], "--new-keys", "none")
            assert client.ask("BF.ADD", "c", 1) == ":1"


def test_bad_requests_end_only_their_own_connection(host):
    too_large = "the limit for a request is 1,048,576 words and 16.0 MiB"
    with resp.serve(host), resp.Client(host) as other:
        for request, cause in [
            (b"*1048577\r\n", too_large),
            (b"*1\r\n$999999999999\r\n" + bytes(17 << 20), too_large),
            (command("BF.MADD", "f", *[bytes(1 << 20)] * 16), too_large),
            (b"x" * 70000, "the limit for an inline request"),
            (b"*1\r\n*1\r\n$4\r\nPING\r\n", "an array of bulk strings"),
            (b"*2\r\n$4\r\nECHO\r\n:1\r\n", "an array of bulk strings"),
            (b"*1\r\n$-1\r\n", "an array of bulk strings"),
            (b"*1\r\n$x\r\n", "Bad bulk string length"),
            (b'BF.ADD f "open\r\n', "unbalanced quotes"),
            (b"BF.ADD f a\0b\r\n", "cannot hold a NUL"),
            (b"POST / HTTP/1.1\r\n\r\nBF.ADD f k\r\n", "does not speak HTTP"),
        ]:
            with resp.Client(host) as client:
                client.sock.sendall(b"PING\r\n" + request)
                assert client.read() == "+PONG" and cause in client.read() and client.read() == ""
        assert other.ask("BF.EXISTS", "f", bytes(15 << 20)) == ":1"
    assert host.pins() == []


def test_replies_wait_for_a_slow_reader_up_to_a_limit(host):
    echo = command("ECHO", "x" * (1 << 20))
    with resp.serve(host) as daemon:
        with resp.Client(host) as slow:
            slow.sock.sendall(echo * 30)
            slow.sock.shutdown(socket.SHUT_WR)
            assert [len(slow.read()) for _ in range(31)] == [9 + (1 << 20)] * 30 + [0]
        with resp.Client(host) as deaf, pytest.raises(ConnectionError):
            for _ in range(300):
                deaf.sock.sendall(echo)
        assert "unread replies" in daemon.log()
        with resp.Client(host) as client:
            assert client.ask("MULTI") == "+OK"
            replies = [client.ask("ECHO", bytes(15 << 20)) for _ in range(5)]
            assert replies == ["+QUEUED"] * 4 + ["-ERR the limit for a transaction is 64.0 MiB"]
