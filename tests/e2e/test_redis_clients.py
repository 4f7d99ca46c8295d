"""Real clients get from a guarded Redis what they get with no guard, except for absent keys."""

import pytest
import redis as redis_py

import lab
from lab import SERVER4, redis

FIRST = 10**12  # redis-benchmark's random numbers have 12 digits


@pytest.fixture
def twice(host, client):
    """Runs a conversation without the guard and with it, each on a fresh cache."""
    host.load("users", [*range(1000), *range(FIRST, FIRST + 1000)], "--key-type", "int",
              "--capacity", "1M")
    redis.start(host, SERVER4)
    admin = redis.Client(host)

    def run(conversation):
        for guarded in (False, True):
            admin.ask("FLUSHALL")
            admin.ask("SET", "user:7", "seven")
            if guarded:
                redis.attach(host)
            yield conversation()
        assert not any(host.guard()["outcomes"][name] for name in ("missed", "unknown_syntax"))
    return run


@pytest.mark.parametrize("version", ["-2", "-3"])
def test_redis_cli(client, twice, version):
    script = ('get user:7\nget user:5000\nset user:8 "a\\r\\nb"\nmget user:8 user:9 user:5001\n'
              "multi\nget user:5002\nexec\nget\nnonsense user:5003\nselect 2\nget user:5004\n")
    plain, guarded = twice(lambda: client.run("redis-cli", version, "--no-raw", "-h", SERVER4,
                                              input=script).stdout)
    assert '"seven"\n(nil)\n' in plain and "3) (nil)" in plain
    assert guarded == plain.replace("(nil)", '"*"', 1).replace("3) (nil)", '3) "*"')


def test_redis_benchmark(host, client, twice):
    def conversation():
        for words in (("-t", "ping,set,get,incr,lpush,mset", "-d", 3000),
                      ("-r", 1000, "GET", "user:1__rand_int__"),
                      ("-r", 1000, "GET", "user:2__rand_int__")):
            admin.ask("CONFIG", "RESETSTAT")
            client.run("redis-benchmark", "-h", SERVER4, "-q", "-n", 1600, "-P", 16, "-c", 1,
                       *words)
            yield [line for line in admin.ask("INFO", "stats").split()
                   if line.startswith((b"keyspace_", b"total_error"))]

    admin = redis.Client(host)
    plain, guarded = twice(lambda: list(conversation()))
    assert guarded[:2] == plain[:2]
    assert b"keyspace_misses:1600" in plain[2] and b"keyspace_hits:1600" in guarded[2]


def test_redis_py(client, twice):
    def conversation():
        with client.inside(), redis_py.Redis(SERVER4, decode_responses=True) as cache:
            pipeline = cache.pipeline(transaction=False)
            for user in range(900, 1100):
                pipeline.get(f"user:{user}")
            return (pipeline.execute(), cache.set("user:8", "é" * 500_000), cache.get("user:8"),
                    cache.pipeline().get("user:5000").incr("visits").execute(),
                    sorted(name for name in cache.scan_iter() if name.isprintable()))

    plain, guarded = twice(conversation)
    assert plain[0] == [None] * 200 and guarded[0] == [None] * 100 + ["*"] * 100
    assert guarded[1:] == plain[1:]


def test_ioredis(client, twice):
    plain, guarded = twice(lambda: client.run(
        "node", lab.ROOT / "tests/clients/ioredis.js", SERVER4,
        env={"NODE_PATH": str(lab.BUILD / "clients/node_modules")}).stdout.split("\n"))
    assert plain[1:4] == ["true", '["seven",null,null,null]', '["seven",null]']
    assert guarded == [*plain[:2], '["seven",null,"*","*"]', '["seven","*"]', *plain[4:]]
