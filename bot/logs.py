"""The log, on standard error, with secrets masked."""

import logging

from .masking import Mask


class _Masked(logging.Formatter):
    def __init__(self, mask: Mask) -> None:
        super().__init__("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
        self._mask = mask

    def format(self, record: logging.LogRecord) -> str:
        return self._mask(super().format(record))


def configure(mask: Mask) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Masked(mask))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("wakeline").setLevel(logging.INFO)
    # Bolt warns that we authorise requests ourselves, and quotes whole payloads when it does warn.
    logging.getLogger("slack_bolt").setLevel(logging.ERROR)
