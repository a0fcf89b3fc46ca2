"""Certificates and proxies, as a company's network sets them."""

import contextlib
import datetime
import ipaddress
import select
import socket
import ssl
import threading

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from agentwidget import AgentChat, AgentError
from agentwidget.transport import connection, pacing
from tests.standins.loopback import wait_until
from tests.streams.wire import delta
from tests.survival.canned import DONE, CannedServer, frames
from tests.widget.page import Page


@pytest.fixture
def certificate(tmp_path):
    """A file with a self-signed certificate for loopback, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.timezone.utc)
    name, day = x509.Name.from_rfc4514_string("CN=loopback"), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = draft.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (path := tmp_path / "loopback.pem").write_bytes(signed.public_bytes(pem) + secret)
    return path


@pytest.fixture
def secure_server(certificate, monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    server = CannedServer()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.chunks = [*frames({"type": "response.output_text.delta", "delta": "Hi"}), DONE]
    connection.tls.cache_clear()
    with server:
        yield server
    connection.tls.cache_clear()


@pytest.fixture
def secure_url(secure_server):
    return secure_server.url.replace("http:", "https:")


def tunnel(listener, server, has_answered):
    """One CONNECT. Like a busy proxy, it passes on many of the server's records at a time."""
    with (
        listener.accept()[0] as client,
        socket.create_connection(server.server_address) as upstream,
        contextlib.suppress(OSError),
    ):
        client.recv(65536)
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            source = select.select([client, upstream], [], [])[0][0]
            if server.posts:
                has_answered.wait()
            if not (data := source.recv(65536)):
                return
            (upstream if source is client else client).sendall(data)


@pytest.mark.parametrize("proxy", [None, "http", "https"])
def test_a_page_waits_for_no_frame_between_records_that_have_arrived(
    secure_server, secure_url, certificate, monkeypatch, proxy
):
    """TLS gives one record to a read, and a server writes one for each event."""

    def chunks():
        yield from frames(*[delta("a ")] * 100)
        has_answered.set()
        wait_until(lambda: len(chat.session.turns[0].text) == 200)
        yield DONE

    has_answered, listener = threading.Event(), socket.create_server(("127.0.0.1", 0))
    if proxy == "https":
        listener = secure_server.socket.context.wrap_socket(listener, server_side=True)
    if proxy:
        monkeypatch.setenv("https_proxy", f"{proxy}://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "localhost")
        threading.Thread(
            target=tunnel, args=[listener, secure_server, has_answered], daemon=True
        ).start()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    waits, until_next_frame = [], pacing.until_next_frame
    monkeypatch.setattr(pacing, "until_next_frame", lambda: waits.append(1) or until_next_frame())
    secure_server.chunks = chunks()
    with listener, Page(chat := AgentChat(secure_url, protocol="responses")):
        assert chat.ask("go").text == "a " * 100
    assert len(waits) < 50


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_the_authorities_that_the_sdk_trusts_are_trusted(
    secure_url, certificate, connect, monkeypatch, name
):
    monkeypatch.setenv(name, str(certificate))
    assert connect(secure_url, protocol="responses").ask("hi").text == "Hi"


@pytest.mark.parametrize("bundle", ["", "missing.pem"])
def test_an_unknown_authority_is_refused(secure_url, connect, monkeypatch, bundle):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", bundle)
    with pytest.raises(AgentError, match="CERTIFICATE_VERIFY_FAILED"):
        connect(secure_url, protocol="responses").ask("hi")


@pytest.mark.parametrize("proxy", ["socks://127.0.0.1:1", "http://ada:private/word@127.0.0.1:1"])
def test_a_proxy_setting_that_httpx_refuses_is_named(stranger, connect, monkeypatch, proxy):
    monkeypatch.setenv("all_proxy", proxy)
    with pytest.raises(AgentError, match=r"proxy settings.*ALL_PROXY") as caught:
        connect(stranger.url, protocol="responses").ask("hi")
    assert "private" not in str(caught.value)


def test_a_proxy_carries_requests_to_all_but_the_hosts_in_no_proxy(connect, monkeypatch):
    """It also holds `private_api.transport_for` to httpx."""
    with CannedServer() as proxy, CannedServer() as server:
        proxy.chunks = server.chunks = [DONE]
        monkeypatch.setenv("http_proxy", proxy.url)
        for exempt, counts in [("localhost", (1, 0)), ("127.0.0.1", (1, 1))]:
            monkeypatch.setenv("no_proxy", exempt)
            connect(server.url, protocol="responses").ask("hi")
            assert (len(proxy.posts), len(server.posts)) == counts
