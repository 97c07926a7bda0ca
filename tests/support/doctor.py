"""`doctor POD`, in this process."""

from datetime import UTC, datetime

from webhook.doctor.pod import run
from webhook.doctor.reader import Reader


def examine(api, target, namespace):
    return run.examine(Reader(api, namespace), target, datetime.now(UTC))
