import sqlite3

from lab import SERVER4, redis


def prepare(page):
    database = sqlite3.connect(page.folder / "shop.db")
    database.executescript("CREATE TABLE users (id INTEGER PRIMARY KEY); "
                           "INSERT INTO users VALUES (1), (42)")
    database.close()
    redis.start(page.host, SERVER4)
