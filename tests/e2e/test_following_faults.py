"""Insert, commit and ask at once through real guards, while everything else goes wrong.

tests/bench/following.py does the same for longer.
"""

import contextlib
import threading

import lab
from lab import postgres, wait_until
from lab.daemon import Daemon
from lab.following import Writers, follow, followed, sites, torment


def test_three_hosts_never_refuse_a_committed_key():
    with sites(3, rebuild_every="1ms") as (database, made), \
            Writers(database.connect, [site.client for site in made], 4) as writers:
        writers.go_on(armed=50)
        torment(database, made[1], writers, 50)
    assert writers.refused == []


def test_status_names_the_fault():
    with sites(1) as (database, (site,)):
        def reason(text):
            wait_until(lambda: text in (site.host.filter("users")["reason"] or ""), text)

        with site.partitioned():
            reason("heartbeats are not coming back")
        site.daemon.wait_armed("users")
        database.restart(wal_level="replica")
        reason("wal_level = logical")


def test_marks_survive_rebuilds_and_restarts():
    with sites(1, new_keys="marked", rebuild_every="1ms", mark_grace="30s") as (database, (site,)):
        def generation():
            return site.host.filter("users")["generation"]

        late = database.connect().cursor()
        site.add(5000)
        late.execute("BEGIN; INSERT INTO users VALUES (5000)")
        with Writers(database.connect, [site.client], 2, site.add) as writers:
            for fault in (contextlib.nullcontext, site.killed):
                with fault():
                    writers.go_on(armed=20)
                    before = generation()
                wait_until(lambda: generation() > before + 1, "rebuilds")
        late.execute("COMMIT")
        assert writers.refused == site.host.absent("users", [5000]) == []
        assert writers.armed == len(writers.waits)


def test_failover_to_a_promoted_standby(host):
    with lab.Host() as elsewhere, postgres.Server(elsewhere, wal_level="logical") as primary:
        primary.sql("CREATE TABLE users (id int)")
        follow(host, primary, followed(f"postgresql://postgres@/?host={primary.folder}")).stop()
        with postgres.Server(elsewhere, port=5433, standby_of=primary,
                             wal_level="logical") as standby:
            text = followed(f"postgresql://postgres@/?host={standby.folder},{primary.folder}"
                            "&port=5433,5432&target_session_attrs=primary")
            with Daemon(host, text) as daemon:
                daemon.wait_armed("users")
                primary.sql("INSERT INTO users VALUES (1)")
                primary.stop()
                standby.sql("SELECT pg_promote()")
                standby.sql("INSERT INTO users VALUES (2)")
                assert host.absent("users", [1, 2]) == []
                wait_until(lambda: host.absent("users", [3]), "the filter to arm again")
                assert host.absent("users", [1, 2]) == []


def test_a_slot_that_cannot_advance_is_renewed_and_confirms_no_commit(host):
    slots = "SELECT slot_name FROM pg_replication_slots"
    waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    with postgres.Server(host, wal_level="logical", synchronous_standby_names="*",
                         synchronous_commit="local", max_wal_size="32MB",
                         min_wal_size="32MB") as database:
        database.sql("CREATE TABLE users (id int)")
        with follow(host, database, followed(database.url(), idle_after=0)) as daemon:
            cursor = database.connect().cursor()
            cursor.execute("SET synchronous_commit = remote_write")
            writer = threading.Thread(target=cursor.execute, args=["INSERT INTO users VALUES (1)"])
            writer.start()
            ((pid,),) = wait_until(lambda: database.sql(waiting), "a commit that needs a standby")
            first = database.sql(slots)
            for key in (2, 3, 4):
                database.sql(f"INSERT INTO users VALUES ({key})")
                database.sql("SELECT pg_switch_wal()")
            wait_until(lambda: database.sql(slots) != first, "the slot to go")
            assert "renewing the slot" in daemon.log()
            assert database.sql(waiting) == [(pid,)]
            database.sql("SELECT pg_cancel_backend(%s)", pid)
            writer.join()
            wait_until(lambda: host.absent("users", range(1, 6)) == ["5"], "the filter to arm")
            assert database.sql("SELECT flush_lsn FROM pg_stat_replication") == [(None,)]
            assert "is now a synchronous standby" not in database.log.read_text()
