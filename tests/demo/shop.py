"""A small cache-aside application: GET /users/ID reads Redis, and on a miss reads SQLite.

It knows nothing of bloomgate. Like most such code, it caches "*" for a user that does not exist.
Usage: shop.py DATABASE REDIS_ADDRESS PORT
"""

import asyncio
import sqlite3
import sys

import redis

NO_SUCH_USER = b"*"

database = sqlite3.connect(sys.argv[1])
cache = redis.Redis(sys.argv[2], single_connection_client=True)
queries = 0


def find_user(number):
    global queries
    name = cache.get(f"user:{number}")
    if name is None:
        queries += 1
        row = database.execute("SELECT name FROM users WHERE id = ?", (number,)).fetchone()
        name = row[0].encode() if row else NO_SUCH_USER
        cache.set(f"user:{number}", name, ex=300)
    return None if name == NO_SUCH_USER else name


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.unread = transport, b""

    def data_received(self, data):
        *requests, self.unread = (self.unread + data).split(b"\r\n\r\n")
        for request in requests:
            name = request.split()[1].rsplit(b"/")[-1]
            body = b"%d" % queries if name == b"queries" else find_user(int(name))
            self.transport.write(b"HTTP/1.1 %b\r\nContent-Length: %d\r\n\r\n%b" % (
                b"200 OK" if body else b"404 Not Found", len(body or b""), body or b""))


async def serve():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", sys.argv[3])
    await server.serve_forever()


asyncio.run(serve())
