"""The exception for user errors."""

import re

from tsum_spark.masking import mask_secrets

_URL_REGEX = re.compile(r"(?<=\w://)\S+")


class InputError(ValueError):
    """Bad input or usage. The message says what is wrong, where, and what to do about it."""

    def __init__(self, message: str) -> None:
        super().__init__(mask_secrets(message))  # it may quote a logged line


def redact_urls(text: str) -> str:
    """Keep only the scheme of each URL in `text`. A rejected argument may be a notification URL, with its token."""
    return _URL_REGEX.sub("…", text)
