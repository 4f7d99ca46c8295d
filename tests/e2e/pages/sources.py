"""Both servers, with a table of users and the grants that the page shows."""

import contextlib
import re

import lab
from lab import mariadb, postgres


def prepare(page):
    grants = re.findall(r"```sql\n(.*?)```", (lab.ROOT / "docs/sources.md").read_text(), re.S)
    with postgres.Server(page.host, hba="host all bloomgate all scram-sha-256") as pg, \
            mariadb.Server(page.host) as maria:
        pg.sql("CREATE DATABASE shop")
        with contextlib.closing(pg.connect(database="shop")) as shop:
            shop.cursor().execute("CREATE TABLE users AS SELECT generate_series(1, 1000) AS id;"
                                  + grants[0])
        maria.sql("CREATE TABLE users AS SELECT CONCAT('u', seq) AS name, true AS active"
                  " FROM seq_1_to_1000;" + grants[1].strip())
        yield
