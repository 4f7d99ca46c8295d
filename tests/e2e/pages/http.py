"""Each recipe finds the user who exists, and runs no query for those who do not."""

import os
import signal

from lab import nginx, wait_until

from .redis import make_shop

SHOP_PY = """
def find_user(id):
    print(id, file=open("queries", "a"))
    return id == 7 and "seven"
"""
SHOP_JS = """
exports.findUser = (id) => {
  require("fs").appendFileSync("queries", id + "\\n");
  return id == 7 && "seven";
};
"""
BEHIND_NGINX = """
location = /users/7 { access_log %(log)s; return 200 seven; }
location / { access_log %(log)s; return 404; }
"""


def ask(page, port, path):
    client = nginx.Client(page.host, "127.0.0.1", port)
    try:
        return client.raw(nginx.request(path))
    finally:
        client.close()


def prepare(page):
    queries = page.folder / "queries"
    make_shop(page)
    (page.folder / "shop.py").write_text(SHOP_PY)
    (page.folder / "shop.js").write_text(SHOP_JS)
    page.env["NODE_PATH"] = "/usr/share/nodejs"
    nginx.start(page.host, "127.0.0.1", port=9000, locations=BEHIND_NGINX % {"log": queries})
    yield
    absent = page.host.absent("users", range(5000, 5020))
    for port, tail in ((5000, ""), (3000, ""), (3000, "/orders"), (8080, "")):
        queries.write_text("")
        assert {ask(page, port, f"/users/{user}{tail}")[0] for user in absent} == {404}
        assert queries.read_text() == ""
        assert b"seven" in ask(page, port, f"/users/7{tail}")[2]
        wait_until(queries.read_text, "the query")
    os.kill(int((page.folder / "nginx.pid").read_text()), signal.SIGTERM)


def after(page, commands, output):
    if commands.endswith("&\n"):
        page.host.wait_for_port("127.0.0.1", 5000 if "flask" in commands else 3000)
