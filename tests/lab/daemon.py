"""`bloomgate run` on a host."""

import signal
import tempfile
from pathlib import Path

from . import BLOOMGATE, wait_until


def section(heading, **options):
    """One section of a configuration. Underscores in the options' names become hyphens."""
    return f"[{heading}]\n" + "".join(f"{name.replace('_', '-')} = {value}\n"
                                      for name, value in options.items())


def cpu_seconds(*pids):
    """Of all the threads that these processes have now."""
    return sum(int(task.read_text().split()[0]) for pid in pids
               for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


class Daemon:
    """Runs until stop(), or the end of a `with`; either checks that it exits cleanly."""

    def __init__(self, host, text, env=None, start=True):
        self.host, self.env = host, env
        self.folder = Path(tempfile.mkdtemp(prefix="daemon."))
        self.path = self.folder / "bloomgate.ini"
        self.path.write_text(text)
        self.process = None
        if start:
            self.start()

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind:
            print(self.log())
        elif self.process.poll() != -signal.SIGKILL:
            self.stop()

    def log(self):
        return (self.folder / "log").read_text()

    def loads(self):
        """How many builds have finished."""
        return self.log().count(": loaded ")

    def _until_logged(self, action, *lines):
        def count():
            return sum(self.log().count(f"bloomgate: {line}") for line in lines)

        with open(self.folder / "log", "a") as log:
            before = count()
            action(log)
        wait_until(lambda: count() > before or self.process.poll() is not None, lines[0])
        assert self.process.poll() is None, self.log()

    def start(self):
        """Returns when endpoints and guards are up. Filters may still be loading."""
        def launch(log):
            self.process = self.host.start(BLOOMGATE, "run", self.path, env=self.env, stderr=log)
        self._until_logged(launch, "ready\n")

    def reload(self, text=None):
        if text is not None:
            self.path.write_text(text)
        self._until_logged(lambda _: self.process.send_signal(signal.SIGHUP),
                           "reloaded\n", "not reloaded:")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(20) == 0, self.log()

    def wait_armed(self, name, timeout=20):
        """The filter's status. Asking for an absent key wakes a followed filter that is idle."""
        def armed():
            found = [each for each in self.host.status()["filters"] if each["name"] == name]
            if found and found[0].get("following", {}).get("idle"):
                self.host.absent(name, [f"-{10**17 + n}" for n in range(4)] + ["f" * 32])
            return found and found[0]["armed"] and found[0]
        return wait_until(armed, f"filter {name} to be armed", timeout)
