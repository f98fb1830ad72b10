"""The nginx file, loaded by a real nginx on loopback as docs/blocking.md says."""

import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tsum_spark.report.block_formats import build_list_files

pytestmark = pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx on the PATH")

LISTED_PEER, OTHER_PEER, ADMIN_PEER = "127.0.0.2", "127.0.0.3", "127.0.0.4"
VALUES = [f"{LISTED_PEER}/32", "203.0.113.0/24", "2001:db8:0:1::/64"]
TRUSTED_PROXY = "198.51.100.7"
TIMEOUT_SECONDS = 20
CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    include exclude-ip.nginx.conf;
    root .;
    server {
        listen 127.0.0.1:%(port)d;
        %(check)s
        allow %(admin)s; deny all;
        location /page { allow all; }
        location /click { return 302 /page; }
        location /private { %(check)s }
    }
}
"""


@contextmanager
def run_nginx(directory, values):
    """Yield a function that returns the status of a request."""
    text = build_list_files("exclude-ip", values, ["nginx"], [TRUSTED_PROXY])["exclude-ip.nginx.conf"]
    [check] = re.findall(r"if \(.*\}", text)
    assert check in (Path(__file__).parents[3] / "docs" / "blocking.md").read_text()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = CONFIG % {"port": port, "check": check, "admin": ADMIN_PEER}
    for name, content in {"exclude-ip.nginx.conf": text, "nginx.conf": config, "page": "a", "private": "b"}.items():
        (directory / name).write_text(content)

    def get_status(path, peer, forwarded_for=None):
        connection = HTTPConnection("127.0.0.1", port, TIMEOUT_SECONDS, (peer, 0))
        connection.request("GET", path, headers={"X-Forwarded-For": forwarded_for} if forwarded_for else {})
        with connection.getresponse() as response:
            connection.close()
            return response.status

    with subprocess.Popen(["nginx", "-p", directory, "-c", directory / "nginx.conf", "-e", "stderr"]) as process:
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield get_status
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def get_status(tmp_path_factory):
    with run_nginx(tmp_path_factory.mktemp("nginx"), VALUES) as function:
        yield function


@pytest.mark.parametrize(("path", "usual_status"), [("/page", 200), ("/click", 302)])
def test_a_listed_client_is_denied_a_page_and_a_redirect(get_status, path, usual_status):
    assert (get_status(path, LISTED_PEER), get_status(path, OTHER_PEER)) == (403, usual_status)


@pytest.mark.parametrize(
    ("forwarded_for", "expected"),
    [
        ("203.0.113.9", 403),
        ("2001:db8:0:1::9", 403),
        (f"203.0.113.9, {TRUSTED_PROXY}, 10.0.0.5", 403),
        ("192.0.2.1, 203.0.113.9", 403),  # the client forged the first entry
        ("203.0.113.9, 192.0.2.1", 302),
        ("192.0.2.1", 302),
    ],
)
def test_a_client_behind_proxies_is_judged_by_its_own_address(get_status, forwarded_for, expected):
    assert get_status("/click", OTHER_PEER, forwarded_for) == expected


def test_a_listed_client_cannot_forge_its_way_out(get_status):
    assert get_status("/page", LISTED_PEER, "192.0.2.1") == 403


def test_a_protected_path_stays_protected(get_status):
    assert [get_status("/private", peer) for peer in (ADMIN_PEER, OTHER_PEER, LISTED_PEER)] == [200, 403, 403]
    assert get_status("/private", OTHER_PEER, ADMIN_PEER) == 403


def test_an_empty_list_denies_nobody(tmp_path):
    with run_nginx(tmp_path, []) as get_status:
        assert get_status("/page", LISTED_PEER) == 200
