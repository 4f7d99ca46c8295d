"""The daemon's RedisBloom-compatible endpoint, and a client for it."""

from . import redis
from .daemon import Daemon, section

ADDRESS, PORT = "127.0.0.1", 6390


def config(**options):
    return section("daemon", **{"resp_listen": f"{ADDRESS}:{PORT}", **options})


def serve(host, **options):
    return Daemon(host, config(**options))


class Client(redis.Client):
    def __init__(self, host, address=ADDRESS, port=PORT):
        super().__init__(host, address, port, timeout=30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def read(self):
        """One reply as text, with a space for each CRLF in it. Empty once the server has closed."""
        return self.reply().decode()[:-2].replace("\r\n", " ") if self.replies.peek(1) else ""

    def ask(self, *words):
        self.sock.sendall(redis.command(*words))
        return self.read()
