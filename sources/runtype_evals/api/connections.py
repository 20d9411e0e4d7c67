"""The connections to the API: through which proxy they go, what they trust, and one request over one."""

import os
import ssl
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from queue import LifoQueue
from typing import IO
from urllib.request import getproxies, proxy_bypass

import httpx
import truststore

from ..errors import SettingsError, UnavailableError
from ..settings import Settings, is_loopback
from ..text import shortened
from .body import receive_body

_HEADERS = {"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "dlt-source-runtype"}


class Connections:
    """Each request in flight has an `HTTPTransport` of its own.

    A shared `httpx.Client` takes more CPU, for a pool's lock, cookies and redirects. A transport
    follows no redirect, so the key can't go to another host.
    """

    def __init__(self, settings: Settings) -> None:
        """Opens no connection yet. A variable that can't be used raises a SettingsError that names it."""
        self._key, self._base_url = settings.require_key(), settings.api_url
        self._headers = httpx.Headers(_HEADERS | {"Authorization": f"Bearer {self._key}"})
        url = httpx.URL(self._base_url)
        tls = _tls_context(url)
        self._host, self._proxy = url.netloc.decode(), _proxy_for(url, tls)
        self._idle = LifoQueue[httpx.HTTPTransport]()
        for _ in range(settings.concurrency):
            self._idle.put(httpx.HTTPTransport(verify=tls, proxy=self._proxy))
        self._queueing = threading.Lock()
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        for connection in self._idle.queue.copy():
            connection.close()

    @contextmanager
    def borrow(self) -> Iterator[httpx.HTTPTransport]:
        """Waits until one is idle."""
        with self._queueing:  # or a thread that has just given one back would overtake those that wait
            connection = self._idle.get()
        try:
            yield connection
        finally:
            self._idle.put(connection)
            if self._is_closed:
                connection.close()

    def get(
        self, connection: httpx.HTTPTransport, target: str, timeout: float
    ) -> tuple[httpx.Response, IO[bytes]]:
        url, extensions = self._base_url + target, {"timeout": httpx.Timeout(timeout).as_dict()}
        try:
            request = httpx.Request("GET", url, headers=self._headers, extensions=extensions)
            with closing(connection.handle_request(request)) as response:
                return response, receive_body(target, response, timeout)
        except (httpx.TransportError, httpx.InvalidURL, OSError, zlib.error) as error:
            connection.close()  # it would keep the tunnel of a handshake that failed
            raise self._network_error(target, error) from None

    def without_key(self, remote_text: object) -> str:
        return str(remote_text).replace(self._key, "***")

    def _network_error(self, target: str, error: Exception) -> UnavailableError:
        if "certificate" in str(error).lower():
            advice = (
                "If a proxy inspects your traffic, add its certificate authority to the system's "
                "certificates, or name its PEM file in SSL_CERT_FILE."
            )
        elif self._proxy and isinstance(error, httpx.ProxyError | httpx.ConnectError | httpx.ConnectTimeout):
            advice = "Check the proxy in HTTPS_PROXY or ALL_PROXY, and its login."
        else:
            advice = "Check RUNTYPE_API_URL and the network, or try again later."
        cause = f"{type(error).__name__}: {shortened(self.without_key(error))}"
        return UnavailableError(f"GET {target} failed at {self._host} ({cause}). {advice}")


def _tls_context(url: httpx.URL) -> ssl.SSLContext:
    """Trusts the system's certificates, and those that OpenSSL's two variables name."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if url.scheme != "https":
        return context
    if folder := os.environ.get("SSL_CERT_DIR"):
        context.load_verify_locations(capath=folder)
    if file := os.environ.get("SSL_CERT_FILE"):
        try:
            context.load_verify_locations(cafile=file)
        except OSError as error:
            reason = "holds no PEM certificate" if isinstance(error, ssl.SSLError) else "can't be read"
            raise SettingsError(
                f"SSL_CERT_FILE names {shortened(file)}, which {reason}. "
                "Correct the path, or unset it to trust the system's certificates."
            ) from None
    return context


def _proxy_for(url: httpx.URL, tls: ssl.SSLContext) -> httpx.Proxy | None:
    """httpx's own choice fails on variables that don't concern us, such as an IPv6 range in NO_PROXY."""
    # Loopback may be plain http, where a proxy would see the key.
    if is_loopback(url.host) or proxy_bypass(url.netloc.decode()):
        return None
    proxies = getproxies()
    if (kind := next((kind for kind in ("https", "all") if kind in proxies), None)) is None:
        return None
    address = proxies[kind].strip()
    with suppress(httpx.InvalidURL, UnicodeError):
        proxy = httpx.URL(address if "://" in address else f"http://{address}")
        is_bare = proxy.host and (proxy.port or 0) < 2**16 and proxy.raw_path == b"/" and not proxy.fragment
        if proxy.scheme in ("http", "https") and is_bare:
            return httpx.Proxy(proxy, ssl_context=tls if proxy.scheme == "https" else None)
    variable = f"{kind}_proxy" if os.environ.get(f"{kind}_proxy") else f"{kind.upper()}_PROXY"
    raise SettingsError(  # without the value, which may hold a password
        f"{variable} is not the address of an HTTP proxy, and SOCKS is not supported. Set HTTPS_PROXY to "
        f"http://HOST:PORT, with any login percent-encoded, or add {url.host} to NO_PROXY."
    )
