from lab import resp


def after(page, commands, output):
    if "bloomgate run" in commands:
        page.host.wait_for_port(resp.ADDRESS, resp.PORT)
    if "BF.ARM" in commands:
        assert output.split() == ["OK", "1", "1", "1", "OK", "0"]
