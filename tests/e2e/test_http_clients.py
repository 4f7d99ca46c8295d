"""Real clients get from a guarded nginx what they get with no guard, except for absent keys."""

import re

import pytest

from lab import SERVER4, nginx

SITE = f"http://{SERVER4}:{nginx.PORT}"


@pytest.fixture(autouse=True)
def served(host, client):
    host.load("users", range(1000), "--key-type", "int", "--capacity", "1M")
    nginx.start(host, SERVER4)


def test_curl(host, client, tmp_path):
    body = nginx.request("/users/500000") * 5000
    (tmp_path / "body").write_bytes(body)
    transfers = [
        [f"{SITE}/users/7?a=b"], [f"{SITE}/users/500000"], ["-I", f"{SITE}/users/500001"],
        ["-HExpect:", "-T", tmp_path / "body", f"{SITE}/store/a"], [f"{SITE}/store/a"],
        ["-HExpect:", "-T", "-", f"{SITE}/store/b"], [f"{SITE}/store/b"], [f"{SITE}/users/500002"],
        ["-T", tmp_path / "body", "-HExpect: 100-continue", f"{SITE}/store/c"], [f"{SITE}/store/c"],
        ["--http2", f"{SITE}/users/8"]]
    words = [word for each in transfers for word in ("--next", "-si", *each)][1:]

    def conversation():
        replies = client.run("curl", *words, input=body).stdout
        return re.sub(rb"(Date|Last-Modified|ETag): .*\n", b"", replies)

    conversation()  # the first PUT of a file has a status of its own
    plain = conversation()
    nginx.attach(host)
    assert plain.count(body) == plain.count(b"X-Query: 1\r\n") == 3
    assert conversation() == plain.replace(b"X-Query: 1\r\n", b"")


def test_wrk(host, client, tmp_path):
    nginx.attach(host)
    (tmp_path / "check.lua").write_text("""
        function request()
            return wrk.format("GET", "/users/" .. (math.random(2) == 1 and 7 or 500000))
        end
        function response(status, headers, body)
            if headers["X-Query"] or (status ~= 404 and body ~= "user 7  ") then print("wrong") end
        end""")
    report = client.run("wrk", "-t2", "-c20", "-d1", "--timeout", 30, "-s", tmp_path / "check.lua",
                        SITE).stdout
    assert "wrong" not in report and "Socket errors" not in report
    assert 0 < int(re.search(r"3xx responses: (\d+)", report)[1]) <= host.guard()["stopped"]
