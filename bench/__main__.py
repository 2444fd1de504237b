"""Print each measurement beside its target."""

import argparse
import asyncio
import platform
import textwrap

import psutil

from .lines import LINES

METHOD = (
    "Real Claude Code, the sandbox's Slack and a model that takes no time. wakeline has every "
    "guarantee and its default pacing on. The baseline is bench/baseline.py. Times are medians."
)


def machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()}, "
        f"load {psutil.getloadavg()[0]:.1f} at the start"
    )


async def measure(names: list[str]) -> None:
    print(machine(), textwrap.fill(METHOD, 100), "", sep="\n", flush=True)
    notes = []
    for name in names:
        async for row in LINES[name]():
            print(row, flush=True)
            notes += [f"{row.what}: {row.note}"] if row.note else []
    for note in notes:
        print(f"\n{textwrap.fill(note, 100)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("lines", nargs="*", help=f"any of {', '.join(LINES)} (default: all)")
    names = parser.parse_args().lines or list(LINES)
    if unknown := set(names) - set(LINES):
        parser.error(f"there is no line {min(unknown)}: choose from {', '.join(LINES)}")
    asyncio.run(measure(names))


if __name__ == "__main__":
    main()
