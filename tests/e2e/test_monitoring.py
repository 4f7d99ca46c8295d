"""The metrics, the example alerts and `status --watch`."""

import fcntl
import http.client
import json
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time

import pytest

import lab
from lab import memcached, redis, resp
from lab.daemon import Daemon, section

ALERTS = lab.ROOT / "packaging/alerts.yml"
PREFIX = 'u"\\:'
FOLLOWED = section("filter orders", source="postgresql://app:hush@127.0.0.1:1/shop", table="orders",
                   column="id", new_keys="followed")


@pytest.fixture
def cache(host):
    """A client of a guarded memcached. Users 1 to 1000 exist."""
    host.load("users", range(1, 1001), "--key-type", "int", "--fp-rate", "1e-9")
    memcached.start(host, "127.0.0.1")
    host.bloomgate("attach", "lo", "--filter", "users", "--protocol", "memcached-udp", "--listen",
                   f"127.0.0.1:{memcached.PORT}", "--clients", "any", "--key", PREFIX + "{key}")
    return memcached.Client(host, "127.0.0.1")


def fetch(connection, path="/metrics", method="GET"):
    connection.request(method, path)
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_metrics(host, cache):
    redis.start(host, "127.0.0.1")
    with Daemon(host, FOLLOWED + resp.config(metrics_listen=9390)), resp.Client(host) as client, \
            resp.Client(host, port=redis.PORT) as older:
        assert older.ask("PING") == "+PONG"
        redis.attach(host, address="127.0.0.1", iface="lo")
        assert older.ask("PING") == "+PONG"
        for user in (1, 2, 5000, 5001, 5002):
            cache.ask(f"get {PREFIX}{user}")
        for command in ("BF.MEXISTS users 1 0 -1", "BF.EXISTS lost 1", "BF.MADD users 2000 2001",
                        "BF.ADD users x"):
            client.ask(*command.split())
        scraper = http.client.HTTPConnection("bloomgate")
        scraper.sock = host.connect("127.0.0.1", 9390)
        assert fetch(scraper, method="HEAD") == (200, "")
        assert fetch(scraper, "/")[0] == 404
        status, page = fetch(scraper, "/metrics?any")
        scraper.close()

    done = host.run("promtool", "check", "metrics", input=page)
    assert status == 200 and done.stdout + done.stderr == "" and "hush" not in page
    series = [line.rsplit(" ", 1) for line in page.splitlines() if not line.startswith("#")]
    samples = {name.removeprefix("bloomgate_"): float(value) for name, value in series}
    assert len(samples) == len(series)
    guard = (f'netns="{host.status()["guards"][0]["netns"]}",iface="lo",listen="127.0.0.1:11211",'
             'protocol="memcached-udp"')
    expected = {
        'filter_armed{filter="users"}': 1,
        'filter_armed{filter="orders"}': 0,
        'filter_keys{filter="users"}': 1002,
        'filter_target_false_positive_ratio{filter="users"}': 1e-9,
        f"guard_stopped_total{{{guard}}}": 3,
        f'guard_outcomes_total{{{guard},outcome="maybe"}}': 2,
        f'pattern_armed{{{guard},key="u\\"\\\\:{{key}}",filter="users",action="answer"}}': 1,
        "endpoint_clients": 1,
        "endpoint_absent_keys_total": 2,
        "endpoint_maybe_keys_total": 1,
        "endpoint_unfiltered_keys_total": 1,
        "endpoint_marked_keys_total": 2,
        "endpoint_failed_keys_total": 1,
    }
    assert {name: samples.get(name) for name in expected} == expected
    assert sum(count for name, count in samples.items() if name.startswith("guard_connections")
               and 'state="filtered"' not in name) == 1

    names = {name.split("{")[0] for name, _ in series}
    assert names == set(re.findall(r"# TYPE (\w+)", page))
    assert set(re.findall(r"bloomgate_\w+", ALERTS.read_text())) <= names
    manual = (lab.ROOT / "docs/monitoring.md").read_text()
    assert [name for name in names if f"`{name.removeprefix('bloomgate_')}`" not in manual] == []


def test_idle_connections_cannot_use_up_the_descriptors(host):
    with Daemon(host, resp.config(metrics_listen=9390)) as daemon, resp.Client(host) as client:
        def descriptors():
            return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))

        assert client.ask("PING") == "+PONG"
        before = descriptors()
        idle = [host.connect("127.0.0.1", 9390) for _ in range(300)]
        lab.wait_until(lambda: descriptors() > before + 32, "connections to be accepted")
        time.sleep(0.3)
        assert descriptors() < before + 100
        scraper = http.client.HTTPConnection("bloomgate")
        scraper.sock = host.connect("127.0.0.1", 9390)
        for sock in idle:
            sock.close()
        assert fetch(scraper)[0] == 200
        idle = [host.connect("127.0.0.1", 9390) for _ in range(300)]
        daemon.reload(resp.config(metrics_listen=9391))
    for sock in (*idle, scraper):
        sock.close()


def test_alerts(host, tmp_path):
    def sample(name, who, values):
        return {"series": f'{name}{{job="bloomgate",instance="{who}"}}', "values": values}

    ill_and_well = {
        "up": ("0x60", "1x60"),
        "bloomgate_filter_armed": ("0x60", "0x60"),
        "bloomgate_following_idle": ("0x60", "1x60"),
        "bloomgate_filter_needs_rebuild": ("1x60", "0x60"),
        "bloomgate_following_lag_seconds": ("0.5x60", "0.001x60"),
        "bloomgate_following_lease_seconds": ("0.01x60", "0.01x60"),
        "bloomgate_guard_attached": ("0x60", "1x60"),
        "bloomgate_guard_stopped_total": ("0+600000x60", "0+600000x60"),
        "bloomgate_guard_passed_total": ("0+60x60", "0+6000000x60"),
        "bloomgate_endpoint_failed_keys_total": ("0+1x60", "5x60"),
        "bloomgate_endpoint_refused_clients_total": ("0+1x60", "5x60"),
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [{
        "interval": "1m",
        "input_series": [sample(name, who, values) for name, both in ill_and_well.items()
                         for who, values in zip(("ill", "well"), both)],
        "promql_expr_test": [{
            "expr": 'count by (instance) (ALERTS{alertstate="firing"})', "eval_time": "50m",
            "exp_samples": [{"labels": '{instance="ill"}',
                             "value": ALERTS.read_text().count("- alert:")}]}],
    }]}))
    host.run("promtool", "check", "rules", ALERTS)
    host.run("promtool", "test", "rules", tmp_path / "test.yml")


class Screen:
    """What a process has written to a descriptor."""

    def __init__(self, fd):
        self.fd, self.text = fd, ""

    def shows(self, pattern, meanwhile=lambda: None):
        def found():
            meanwhile()
            while select.select([self.fd], [], [], 0)[0] and (more := os.read(self.fd, 65536)):
                self.text += more.decode()
            return re.search(pattern, self.text)
        return lab.wait_until(found, pattern)


def test_watch_shows_rates(host, cache):
    watch = host.start(lab.BLOOMGATE, "status", "--watch", stdout=subprocess.PIPE)
    screen = Screen(watch.stdout.fileno())
    screen.shows(r"users +1,000 +- #+\.+ +\d\d\.\d%")
    screen.shows(r"lo +127.0.0.1:11211 +memcached-udp +[1-9][\d,]* +0 +100.0%\n"
                 r" +[\d,]+/s  absent, and answered", lambda: cache.ask(f"get {PREFIX}5000"))
    host.bloomgate("add", "users", 2000, *range(2001, 2100))
    screen.shows(r"users +1,100 +[1-9]")
    watch.send_signal(signal.SIGINT)
    assert watch.wait(20) == 0 and "\033" not in screen.text
    assert "--json" in host.refused("status", "--watch", "--json")


def test_watch_fits_a_terminal_and_puts_it_back(host, cache):
    ours, theirs = os.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 5, 80, 0, 0))
    watch = host.start(lab.BLOOMGATE, "status", "--watch", stdout=theirs)
    screen = Screen(ours)
    screen.shows(r"users.*\n\(3 more lines\)")
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    screen.shows("memcached-udp")
    watch.terminate()
    assert watch.wait(20) == 0
    screen.shows(r"\033\[\?25h\033\[\?1049l$")
    assert max(len(line) for line in re.split(r"\r\n|\033\[[?\d]*\w", screen.text)) <= 80
    os.close(ours)
    os.close(theirs)
