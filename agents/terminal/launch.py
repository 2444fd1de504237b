"""What a new terminal runs: `python -IS launch.py FOLDER`. It becomes the agent.

No shell stands behind the agent, so none is left to run what is typed after it has ended. And the
environment comes in a private file, where `ps` does not show it.
"""

import json
import os
import sys
from pathlib import Path

ORDER, PID, STDERR = "order", "pid", "stderr"
OF_THE_TERMINAL = ("TERM", "COLORTERM", "TMUX", "CMUX_", "GHOSTTY_", "COLUMNS", "LINES")


def main(folder: Path) -> None:
    order = json.loads((folder / ORDER).read_bytes())
    (folder / ORDER).unlink()
    with (folder / STDERR).open("wb") as stderr:  # The window closes too soon to be read.
        os.dup2(stderr.fileno(), sys.stderr.fileno())
    (folder / PID).write_text(str(os.getpid()))
    env = {
        name: each for name, each in order["env"].items() if not name.startswith(OF_THE_TERMINAL)
    }
    env |= {name: each for name, each in os.environ.items() if name.startswith(OF_THE_TERMINAL)}
    try:
        os.chdir(order["cwd"])
        os.execve(order["command"][0], order["command"], env)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
