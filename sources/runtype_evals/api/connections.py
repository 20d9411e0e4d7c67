"""One request and its answer over httpx, with no retry."""

import zlib
from collections import deque
from contextlib import closing
from typing import IO

import httpx

from ..errors import UnavailableError
from ..settings import Settings
from ..text import shortened
from .body import receive_body
from .network import proxy_for, tls_context


class Connections:
    """Each request in flight has an `HTTPTransport` of its own.

    A shared `httpx.Client` takes more CPU, for a pool's lock, cookies and redirects. A transport
    follows no redirect, so the key can't go to another host.
    """

    def __init__(self, settings: Settings) -> None:
        """Opens no connection yet. A variable that can't be used raises a SettingsError that names it."""
        self._key, self._base_url = settings.require_key(), settings.api_url
        url = httpx.URL(self._base_url)
        self._host = url.netloc.decode()
        self._tls = tls_context(url)
        self._proxy = proxy_for(url, self._tls)
        self._headers = httpx.Headers(
            {
                "Accept": "application/json",
                "Accept-Encoding": "gzip",
                "Authorization": f"Bearer {self._key}",
                "User-Agent": "dlt-source-runtype",
            }
        )
        self._idle = deque(
            httpx.HTTPTransport(verify=self._tls, proxy=self._proxy) for _ in range(settings.concurrency)
        )
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        for transport in self._idle.copy():
            transport.close()

    def get(self, target: str, timeout: float) -> tuple[httpx.Response, IO[bytes]]:
        """For at most `concurrency` threads at a time."""
        transport, timeouts = self._idle.pop(), {"timeout": httpx.Timeout(timeout).as_dict()}
        try:
            request = httpx.Request(
                "GET", self._base_url + target, headers=self._headers, extensions=timeouts
            )
            with closing(transport.handle_request(request)) as response:
                return response, receive_body(target, response, timeout)
        except (httpx.TransportError, httpx.InvalidURL, OSError, zlib.error) as error:
            transport.close()  # it would keep the tunnel of a handshake that failed
            raise self._network_error(target, error) from None
        finally:
            self._idle.append(transport)
            if self._is_closed:
                transport.close()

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
