"""What launch.c runs in the workload's container: the inline probe, or the watch.

The launcher has sent our standard streams to /dev/null, so that no library can write to the workload's log.
"""

import os
import sys

ANSWER_FD = 3  # the launcher exits with the byte that it reads here; with none, it starts the workload
_LOG_FD = 4  # the container's standard error
_STILL_WORKING = 255  # not an exit code: it tells the launcher to keep waiting
_PRELOAD_DROPPED = "--preload-dropped"


def run(argv: list[str]) -> int:
    """`argv` is `--watch`, or `[--preload-dropped] [PROBE OPTIONS] -- COMMAND [ARGUMENT...]`."""
    if argv == ["--watch"]:
        from webhook.probe.inline.watch import watch

        os.dup2(_LOG_FD, 1)
        os.close(_LOG_FD)  # the watch's child detaches from the standard streams only
        return watch()
    sys.stdout = os.fdopen(_LOG_FD, "w")
    # Imported here, to keep the watch's startup fast.
    from functools import partial

    from webhook.probe.build.in_pod import with_build_check
    from webhook.probe.inline import delivery
    from webhook.probe.main import Inline, main

    dashes = argv.index("--")
    options, command = argv[:dashes], argv[dashes + 1 :]
    build = delivery.delivered_setting(delivery.BUILD_VARIABLE) or "auto"
    inline = Inline(
        preload_dropped=_PRELOAD_DROPPED in options,
        full_timeout=float(delivery.delivered_setting(delivery.FULL_TIMEOUT_VARIABLE) or 0),
        keep_message=delivery.delivered_setting(delivery.KEEP_MESSAGE_VARIABLE) == "true",
        on_retry=partial(os.write, ANSWER_FD, bytes([_STILL_WORKING])),
        after_pass=partial(with_build_check, command=command, setting=build),
    )
    return main([option for option in options if option != _PRELOAD_DROPPED], inline)


if __name__ == "__main__":
    os.write(ANSWER_FD, bytes([run(sys.argv[1:])]))
    os._exit(0)
