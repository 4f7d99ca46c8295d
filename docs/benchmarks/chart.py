"""Draws chart.svg from the first table of README.md. Run it after changing that table."""

import html
import re
from pathlib import Path

HERE = Path(__file__).parent
ROW_HEIGHT, LABELS, SCALE, WIDTH = 28, 430, 230, 730


def bar(number: int, label: str, ratio: float, longest: float) -> str:
    top, length = 14 + number * ROW_HEIGHT, SCALE * ratio / longest
    return (f'<text x="{LABELS - 10}" y="{top + 14}" text-anchor="end">{html.escape(label)}</text>'
            f'<rect x="{LABELS}" y="{top}" width="{length:.1f}" height="19" fill="#2a6f97"/>'
            f'<text x="{LABELS + length + 6:.1f}" y="{top + 14}">{ratio:g}×</text>')


def draw(rows: list[tuple[str, float]]) -> str:
    longest, height = max(ratio for _, ratio in rows), 22 + len(rows) * ROW_HEIGHT
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="13">',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        *(bar(number, label, ratio, longest) for number, (label, ratio) in enumerate(rows)),
        "</svg>\n"])


found = re.findall(r"^\| \[(.+?)\]\(.+?\) \| (.+?) \| ([\d.]+)× \|$",
                   (HERE / "README.md").read_text(), re.M)
(HERE / "chart.svg").write_text(
    draw([(f"{what}, against {peer}", float(ratio)) for what, peer, ratio in found]))
