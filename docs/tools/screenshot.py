"""Draws the README's picture: a real replacement on the sandbox, as a terminal shows it."""

import sys
from collections.abc import Iterator
from html import escape
from itertools import groupby
from pathlib import Path

import pexpect
import pyte

COMMAND = "replace-instance web-1 web-4 --rebind"
PICTURE = Path(__file__).parents[1] / "replacement.svg"
COLUMNS, CELL, ROW, MARGIN = 80, 8.4, 18, 16
COLOURS = {"red": "#ff7b72", "green": "#7ee787", "brown": "#e3b341", "cyan": "#79c0ff"}


def final_screen() -> pyte.Screen:
    lbctl = [sys.executable, "-m", "lbctl"]
    script = f'"$@" replace-instance web-2 --rebind --yes >/dev/null 2>&1 && "$@" {COMMAND}'
    arguments = [*lbctl, "sandbox", "--", "sh", "-c", script, "sh", *lbctl]
    screen = pyte.Screen(COLUMNS, 60)
    stream = pyte.ByteStream(screen)
    stream.feed(f"\x1b[1m$ lbctl {COMMAND}\x1b[0m\r\n".encode())
    environment = ["TERM=xterm", "PROMPT_TOOLKIT_NO_CPR=1"]
    child = pexpect.spawn("env", environment + arguments, dimensions=(60, COLUMNS), timeout=60)
    child.expect("Go ahead")
    stream.feed(child.before + child.after)
    child.sendline("y")
    child.expect(pexpect.EOF)
    stream.feed(child.before)
    if child.wait():
        sys.exit("The replacement failed:\n" + "\n".join(screen.display).rstrip())
    return screen


def svg(screen: pyte.Screen) -> Iterator[str]:
    rows = max(number for number, line in enumerate(screen.display) if line.strip()) + 1
    width, height = round(COLUMNS * CELL) + 2 * MARGIN, rows * ROW + 2 * MARGIN
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
    yield ' font-family="ui-monospace,Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="14">'
    yield '<rect width="100%" height="100%" rx="8" fill="#161b22"/>'
    for row in range(rows):
        cells = [screen.buffer[row][column] for column in range(COLUMNS)]
        runs = groupby(cells, lambda cell: (COLOURS.get(cell.fg, "#d0d7de"), cell.bold))
        spans = "".join(
            f'<tspan fill="{colour}" font-weight="{700 if bold else 400}">'
            f"{escape(''.join(cell.data for cell in run))}</tspan>"
            for (colour, bold), run in runs
        )
        y = MARGIN + (row + 1) * ROW - 5
        yield f'<text x="{MARGIN}" y="{y}" xml:space="preserve">{spans}</text>'
    yield "</svg>\n"


if __name__ == "__main__":
    PICTURE.write_text("\n".join(svg(final_screen())), encoding="utf-8")
