"""Delivery of messages through Apprise. A destination's URL is a credential, and leaves this module only to Apprise."""

import hashlib
import logging
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from pydantic import SecretStr

from tsum_spark.errors import InputError
from tsum_spark.options import format_option
from tsum_spark.report.message import Message

if TYPE_CHECKING:
    from apprise import NotifyBase

_ENVIRONMENT_PREFIX = "env:"
_VARIABLE_NAME_REGEX = re.compile(r"[A-Za-z_]\w*")
_FINGERPRINT_ITERATIONS = 100_000
_READ_TIMEOUT_SECONDS = 30  # Apprise's own 4 s would send a slow webhook the same message on every run
# The parameter that ties a closing message to its alert, for the services that do not call it `dedup`.
_ALERT_KEY_PARAMETERS = {"NotifySplunk": "entity_id", "NotifyOpsgenie": "alias", "NotifyJira": "alias"}
_logging_lock = threading.Lock()  # the level is global, so two threads would restore each other's

AlertHandle = dict[str, list[str]]  # Opsgenie and Jira close an alert by the request ids that they answered with


@dataclass(frozen=True)
class Destination:
    url: SecretStr
    label: str  # identifies it in messages, without any part of the URL

    @cached_property
    def fingerprint(self) -> str:
        """A stable id that may be stored. The hash is slow, since the URL may hold a guessable password."""
        url = self.url.get_secret_value().encode(errors="replace")
        return hashlib.pbkdf2_hmac("sha256", url, b"tsum-spark", _FINGERPRINT_ITERATIONS, dklen=6).hex()

    def send_message(self, message: Message, handle: AlertHandle) -> AlertHandle | None:
        """Return None if the service did not accept `message`, and else the `handle` for the incident's next one."""
        import apprise

        # The text of a plugin's exception may quote the URL.
        with _disable_logging(), suppress(Exception):
            # A redirected POST becomes a GET without the message, whose success would count as a delivery.
            asset, url = apprise.AppriseAsset(http_redirects=False), self.url.get_secret_value()
            parameters = _build_parameters(url, message.incident_id)
            plugin = apprise.Apprise.instantiate(f"{url}{'&' if '?' in url else '?'}{urlencode(parameters)}", asset)
            assert plugin is not None
            for key, request_ids in handle.items():
                plugin.store.set(key, request_ids)
            notify_type = apprise.NotifyType.SUCCESS if message.is_resolved else apprise.NotifyType.FAILURE
            if apprise.Apprise(plugin, asset).notify(
                message.body, message.title, notify_type, apprise.NotifyFormat.TEXT
            ):
                # Other services keep access tokens in their store.
                return {key: plugin.store[key] for key in plugin.store.keys() if "alias" in parameters}  # noqa: SIM118
        return None


def resolve_destinations(values: Sequence[SecretStr]) -> list[Destination]:
    """Validate the `notify` option without sending anything, or raise an `InputError`.

    Args:
        values: Apprise URLs, which commas or whitespace may separate, or `env:NAME` for those in a variable.
    """
    destinations: dict[str, Destination] = {}
    for number, value in enumerate(values, 1):
        label = f"{format_option('notify').rstrip('=')} value {number}"
        for url in _split_urls(_expand_variable(value.get_secret_value().strip(), label)):
            if (plugin := _load_plugin(url)) is None:
                raise InputError(
                    f"{label} is not a valid Apprise URL, such as slack://TOKEN_A/TOKEN_B/TOKEN_C or json://HOST/PATH, "
                    "nor env:NAME for a variable that holds one. The value is not shown, as it may hold a credential."
                )
            destinations.setdefault(url, Destination(SecretStr(url), f"{label} ({plugin.service_name})"))
    return list(destinations.values())


def check_no_urls_among_inputs(inputs: Sequence[str], notify: Sequence[SecretStr]) -> None:
    """Refuse `--notify A B`, in which B is parsed as an input, before an error about that input quotes it."""
    if notify and any("://" in path and _load_plugin(path) for path in inputs):
        raise InputError(f"An INPUT is a notification URL. Repeat {format_option('notify')} before each URL.")


def _expand_variable(value: str, label: str) -> str:
    name = value.removeprefix(_ENVIRONMENT_PREFIX)
    if name == value or not _VARIABLE_NAME_REGEX.fullmatch(name):
        return value
    if urls := os.environ.get(name, "").strip():
        return urls
    raise InputError(f"{label} names the environment variable {name}, which is unset or empty.")


def _split_urls(text: str) -> list[str]:
    """Split as Apprise does, which keeps the commas inside one URL, as between two mail recipients."""
    try:
        from apprise.utils.parse import parse_urls
    except ImportError:
        raise InputError(f"{format_option('notify')} needs Apprise: pip install 'tsum-spark[notify]'.") from None
    return parse_urls(text) or [text]  # type: ignore[no-untyped-call]


def _load_plugin(url: str) -> "NotifyBase | None":
    with _disable_logging(), suppress(Exception):
        import apprise

        return apprise.Apprise.instantiate(url)
    return None


def _build_parameters(url: str, incident_id: str) -> dict[str, object]:
    """Return the URL parameters that lengthen the timeout, and that make a closing message resolve its own alert."""
    import apprise

    plugin: Any = apprise.Apprise.instantiate(url)
    parameters: dict[str, object] = {}
    if plugin.socket_read_timeout == apprise.URLBase.socket_read_timeout:
        parameters["rto"] = _READ_TIMEOUT_SECONDS
    if name := _ALERT_KEY_PARAMETERS.get(type(plugin).__name__, "dedup" if "dedup" in plugin.template_args else None):
        parameters |= {name: incident_id} if "action=" in url else {name: incident_id, "action": "map"}
    return parameters


@contextmanager
def _disable_logging() -> Iterator[None]:
    """Apprise and the HTTP libraries under it log URLs, and a webhook's path is its credential."""
    with _logging_lock:
        previous_level = logging.root.manager.disable
        logging.disable(logging.CRITICAL)
        try:
            yield
        finally:
            logging.disable(previous_level)
