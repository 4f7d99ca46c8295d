"""Absent keys that one server core answers or drops, beside memcached and a bare drop."""

from lab import SERVER4, memcached, packets

CASES = [("xdp", 10**4), ("xdp", 10**6), ("xdp", 10**7), ("xdp-generic", 10**6), ("tc", 10**6)]
REQUEST = memcached.datagram(b"get user:9########\r\n")
GUARD = ("--filter", "users", "--protocol", "memcached-udp", "--key", "user:{key}",
         "--listen", f"{SERVER4}:{memcached.PORT}")


def rate(count):
    return rig.rate(count, memcached.PORT, REQUEST, rounds=3)


with packets.rig() as rig, packets.dropping(rig.client, "xdp") as replies:
    memcached.start(rig.server, SERVER4, prefix=packets.SERVER_CORE)
    best = rig.best_rate(replies, memcached.PORT, REQUEST, 5e4)
    print(f"memcached answers {best:,.0f} a second at best, and {rate(replies):,.0f} overloaded\n")
    print("| hook | keys | answers a second | drops a second | a program that only drops |")
    print("|---|---|---|---|---|")
    for hook, keys in CASES:
        rig.server.load("users", range(keys), "--key-type", "int")
        with rig.guarded(hook, *GUARD):
            answers = rig.best_rate(replies, memcached.PORT, REQUEST, 4e5)
        with rig.guarded(hook, *GUARD, "--action", "drop"):
            drops = rate(lambda: rig.server.guard()["stopped"])
        with packets.dropping(rig.server, hook) as dropped:
            rig.steer(hook)
            bare = rate(dropped)
        print(f"| {hook} | {keys:,} | {answers:,.0f} ({answers / best:.1f}× memcached) | "
              f"{drops:,.0f} ({drops / bare:.0%}) | {bare:,.0f} |", flush=True)
