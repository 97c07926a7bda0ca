"""What launch.c runs in the workload's container: the inline probe, or the watch.

Here standard output is already standard error, as the real one belongs to the workload.
"""

import os
import sys

ANSWER_FD = 3  # the launcher exits with the byte that it reads here; with none, it starts the workload


def run(argv: list[str]) -> int:
    if argv == ["--watch"]:
        from webhook.probe.watch import watch

        return watch()
    from webhook.probe.main import main  # here, so that the watch does not pay for it

    return main(argv, inline=True)


if __name__ == "__main__":
    os.write(ANSWER_FD, bytes([run(sys.argv[1:])]))
    os._exit(0)
