import contextlib
import sqlite3

from lab import redis


def make_shop(page):
    with contextlib.closing(sqlite3.connect(page.folder / "shop.db")) as shop, shop:
        shop.execute("CREATE TABLE users (id INTEGER PRIMARY KEY)")
        shop.executemany("INSERT INTO users VALUES (?)", [(7,), (8,)])


def prepare(page):
    make_shop(page)
    redis.start(page.host, "127.0.0.1")
    page.older = redis.Client(page.host, "127.0.0.1")
    page.older.ask("SET", "user:7", "seven")
    yield
    assert page.older.filler_keys() == []


def after(page, commands, output):
    page.older.ask("PING")
