"""Following PostgreSQL: that no committed key is refused, and what that costs.

Arguments: the parts to run. The database syncs its log to disk, as in production.
"""

import contextlib
import io
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import lab
from lab import memcached, packets, wait_until
from lab.daemon import cpu_seconds
from lab.following import Asker, Writers, marker, setup_sql, sites, torment

DURABLE = {"fsync": "on", "max_wal_size": "4GB"}
MODES = {"exact": {}, "max-staleness": {"max_staleness": "100ms"}}
COMMITS = 20_000


def timed(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def faults():
    with sites(3, DURABLE, rebuild_every="1s") as (database, made), \
            Writers(database.connect, [site.client for site in made], 16) as writers:
        rounds = 0
        while len(writers.waits) < COMMITS or rounds < len(made):
            torment(database, made[rounds % len(made)], writers, 750)
            rounds += 1
    print(f"followed: {len(writers.waits):,} commits, {writers.armed:,} of them with all 3 hosts "
          f"armed, {rounds} rounds of faults: {len(writers.refused)} refused; the slowest commit "
          f"took {max(writers.waits) * 1e3:.0f} ms")
    assert not writers.refused


def marked():
    with sites(1, new_keys="marked", rebuild_every="1ms") as (database, (site,)), \
            Writers(database.connect, [site.client], 16, marker(site.host, "users")) as writers:
        for _ in range(10):
            with site.killed():
                writers.go_on(COMMITS // 100)
            writers.go_on(COMMITS // 10)
            loads = site.daemon.loads()
            wait_until(lambda: site.daemon.loads() > loads + 1, "two rebuilds")
        rebuilds = site.daemon.loads()
    print(f"marked: {len(writers.waits):,} commits, {writers.armed:,} of them armed, {rebuilds} "
          f"rebuilds, 10 kills: {len(writers.refused)} refused")
    assert not writers.refused


def armed_share(site):
    before = site.host.guard()["outcomes"]
    packets.flood(site.client, memcached.PORT, memcached.datagram(b"get 9########\r\n"), 2, 200_000)
    after = site.host.guard()["outcomes"]
    stopped, lapsed = [after[name] - before[name] for name in ("answered", "lease_expired")]
    return stopped / (stopped + lapsed)


def compete(database, rivals):
    """Two processes that spin, or one that writes 8 MiB and syncs it, again and again."""
    sync = ("import os, sys\nfile = os.open(sys.argv[1], os.O_CREAT | os.O_WRONLY | os.O_SYNC)\n"
            "while True: os.pwrite(file, bytes(8 << 20), 0)")
    commands = {"CPU": [["while True: pass"]] * 2, "disk": [[sync, database.folder / "rival"]]}
    for command in commands.get(rivals, []):
        database.host.start(sys.executable, "-c", *command)


def disk_allows(path, lease=0.009, seconds=2):
    """The share of time that heartbeats would cover if each cost a flush and nothing else."""
    file = os.open(path, os.O_CREAT | os.O_WRONLY | os.O_DSYNC)
    times = [time.perf_counter()]
    while times[-1] < times[0] + seconds:
        os.pwrite(file, bytes(8192), 0)
        times.append(time.perf_counter())
    os.close(file)
    return sum(max(0, min(replaced, sent + lease) - back)
               for sent, back, replaced in zip(times, times[1:], times[2:])) / seconds


def favour_sessions(database):
    for (pid,) in database.sql("SELECT pid FROM pg_stat_activity"
                               " WHERE application_name LIKE 'bloomgate%'"):
        os.sched_setscheduler(pid, os.SCHED_FIFO, os.sched_param(1))


@contextlib.contextmanager
def flooded(label, writer_count, rivals):
    with sites(1, {} if "fsync off" in label else DURABLE, fp_rate=0.01, capacity="1M",
               **MODES.get(label, {})) as (database, (site,)), \
            Writers(database.connect, [], writer_count):
        site.client.run("ethtool", "-K", "eth0", "tx-udp-segmentation", "off")
        os.sync()
        compete(database, rivals)
        if "real-time" in label:
            favour_sessions(database)
        yield database, site


def flood(*cases):
    print("| | writers | competing for | armed | in the worst 2 s |")
    for case in cases:
        with flooded(*case) as (_, site):
            shares = [armed_share(site) for _ in range(4)]
        print("|", *(f"{each} |" for each in case),
              f"{statistics.mean(shares):.2%} | {min(shares):.2%} |", flush=True)


def quiet():
    flood(("exact", 4, ""), ("exact", 0, ""), ("exact, fsync off", 4, ""), ("max-staleness", 4, ""))


def contended():
    flood(*(("exact", count, rivals) for rivals in ("CPU", "disk") for count in (4, 0)),
          ("exact, real-time sessions", 4, "CPU"))


def disk():
    def both():
        allowed = probe.submit(disk_allows, database.folder / "probe")
        return armed_share(site), allowed.result()

    print("| competing for | armed | the disk allows |")
    with ProcessPoolExecutor(1) as probe:
        probe.submit(int).result()  # it forks before there are threads
        for rivals in ("", "disk"):
            with flooded("exact", 4, rivals) as (database, site):
                armed, allowed = map(statistics.mean, zip(*(both() for _ in range(4))))
            print(f"| {rivals} | {armed:.1%} | {allowed:.1%} |", flush=True)


def latencies(database, statement, count=500):
    cursor = database.connect().cursor()
    times = sorted(timed(cursor.execute, statement) for _ in range(count))
    return f"{statistics.median(times) * 1e3:.2f} / {times[count * 99 // 100] * 1e3:.2f}"


def bulk(database, daemon):
    """Medians for INSERT ... SELECT and for COPY, into the emptied table."""
    cursor = database.connect().cursor()
    rows = lab.lines(range(1, 100_001))
    ways = [lambda: cursor.execute("INSERT INTO users SELECT generate_series(1, 100000)"),
            lambda: cursor.copy_from(io.StringIO(rows), "users", columns=["id"])]

    def once(way):
        loads = daemon and daemon.loads()
        database.sql("TRUNCATE users")
        database.sql("CHECKPOINT")
        if daemon:
            wait_until(lambda: daemon.loads() > loads, "the rebuild")
        return timed(way)
    return [f"{statistics.median(once(way) for _ in range(5)) * 1e3:.0f}" for way in ways]


def writers():
    print("| | insert, median / p99 | update | other table | 100,000 rows | by COPY |")
    print("|---|---|---|---|---|---|")
    for mode, options in {"no bloomgate": {}, **MODES}.items():
        with sites(1, DURABLE, fp_rate=0.01, idle_after=0, capacity="10M",
                   **options) as (database, (site,)):
            if mode not in MODES:
                site.daemon.stop()
                database.sql(setup_sql(site.daemon.path.read_text(), "--remove"))
            database.sql("CREATE SEQUENCE ids START 2000; CREATE TABLE other (id int)")
            cells = [latencies(database, statement, 300) for statement in (
                "INSERT INTO users VALUES (nextval('ids'))",
                "UPDATE users SET name = 'x' WHERE id = 1", "INSERT INTO other VALUES (1)")]
            cells += bulk(database, mode in MODES and site.daemon)
            print("|", " | ".join([mode, *cells]), "|", flush=True)


def follow_rate(database, site, rows=500_000):
    """From the first insert until the filter is armed with the last key."""
    asker, first = Asker(site.client), database.value("SELECT max(id) + 1 FROM users")
    before = site.daemon.wait_armed("users")
    pids = site.daemon.process.pid, database.value("SELECT pid FROM pg_stat_replication")
    used, began = [cpu_seconds(each) for each in pids], time.perf_counter()
    for low in range(first, first + rows, 10_000):
        database.sql("INSERT INTO users SELECT generate_series(%s, %s)", low, low + 9999)
    wait_until(lambda: not asker.refuses(first + rows - 1) and asker.refuses(-1), "the last key")
    seconds = time.perf_counter() - began
    after = site.host.filter("users")
    assert (after["generation"], after["marked"]) == (before["generation"], before["marked"] + rows)
    daemon, server = [(cpu_seconds(each) - then) / rows * 1e6
                      for each, then in zip(pids, used)]
    return f"{rows / seconds:,.0f} | {daemon:.1f} µs | {server:.1f} µs"


def rate():
    print("| | rows a second | daemon's CPU a row | WAL sender's |\n|---|---|---|---|")
    for mode, options in MODES.items():
        with sites(1, DURABLE, fp_rate=1e-4, idle_after=0, capacity="10M",
                   **options) as (database, (site,)):
            os.sync()
            print(f"| {mode}, TCP | {follow_rate(database, site)} |", flush=True)
            loads = site.daemon.loads()
            site.daemon.reload(site.daemon.path.read_text().replace(
                database.url(), f"postgresql://postgres@/?host={database.folder}"))
            wait_until(lambda: site.daemon.loads() > loads, "the new stream")
            print(f"| {mode}, Unix socket | {follow_rate(database, site)} |", flush=True)


def cost(database, made, moving=False, seconds=3):
    """If the log is `moving`, a record is added every millisecond, whose bytes are counted too."""
    pids = [pid for (pid,) in database.sql("SELECT pid FROM pg_stat_activity"
                                           " WHERE pid <> pg_backend_pid()")]

    def read():
        return (*database.sql("SELECT (pg_current_wal_insert_lsn() - '0/0')::float,"
                              " pg_snapshot_xmax(pg_current_snapshot())::text::float")[0],
                cpu_seconds(*pids), cpu_seconds(made[0].daemon.process.pid))
    before = read()
    database.sql(f"""DO $$ BEGIN
        WHILE clock_timestamp() < now() + interval '{seconds} s' LOOP
            PERFORM pg_logical_emit_message(false, '', '') WHERE {moving};
            PERFORM pg_sleep(0.001);
        END LOOP; END $$""")
    wal, xids, server, daemon = [(b - a) / seconds for a, b in zip(before, read())]
    return f"{wal / 1e3:.1f} kB | {xids:.0f} | {server:.1%} | {daemon:.1%} |"


def hosts():
    print("| | log moves | log a second | transactions a second | database's CPU | daemon's |")
    for label, count, options in [
            ("3 hosts, idle", 3, {"idle_after": "100ms"}), ("1 host", 1, {"idle_after": 0}),
            ("3 hosts", 3, {"idle_after": 0}),
            ("1 host, max-staleness", 1, {"idle_after": 0, **MODES["max-staleness"]})]:
        with sites(count, DURABLE, **options) as (database, made):
            time.sleep(1)
            print(f"| {label} | no | {cost(database, made)}", flush=True)
            if "idle" not in label:
                print(f"| {label} | yes | {cost(database, made, True)}", flush=True)


PARTS = {part.__name__: part
         for part in (faults, marked, quiet, contended, disk, writers, rate, hosts)}
for name in sys.argv[1:] or PARTS:
    PARTS[name]()
    print(flush=True)
