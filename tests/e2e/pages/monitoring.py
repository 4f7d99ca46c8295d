def after(page, commands, output):
    if "bloomgate run" in commands:
        page.host.wait_for_port("127.0.0.1", 9390)
