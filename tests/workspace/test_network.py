"""Certificates and proxies, as a company's network sets them."""

import datetime
import ipaddress
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from agentwidget import AgentChat, AgentError
from agentwidget.transport import connection, pacing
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


def test_a_page_waits_for_no_frame_between_records_that_have_arrived(
    secure_server, secure_url, certificate, monkeypatch
):
    """TLS gives one record to a read, and a server writes one for each event."""
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    waits, until_next_frame = [], pacing.until_next_frame
    monkeypatch.setattr(pacing, "until_next_frame", lambda: waits.append(1) or until_next_frame())
    secure_server.chunks = [*frames(*[delta("a ")] * 300), DONE]
    with Page(chat := AgentChat(secure_url, protocol="responses")):
        assert chat.ask("go").text == "a " * 300
    assert len(waits) < 100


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
