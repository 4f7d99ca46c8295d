import re
import subprocess
import sys

import lab


def test_the_demo_spares_the_database_and_memcached():
    output = subprocess.run([sys.executable, lab.ROOT / "tests/demo.py"], check=True, text=True,
                            stdout=subprocess.PIPE).stdout
    for row in ("database queries", "requests that reached memcached"):
        without, guarded = re.search(rf"{row} +(\S+) +(\S+)", output.replace(",", "")).groups()
        assert int(without) > 20 * int(guarded), output
    assert '"words": [' in output
