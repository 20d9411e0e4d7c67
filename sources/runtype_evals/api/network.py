"""The route to the API: through which proxy requests go, and which certificates they trust."""

import os
import ssl
from contextlib import suppress
from urllib.request import getproxies, proxy_bypass

import httpx
import truststore

from ..errors import SettingsError
from ..settings import is_loopback
from ..text import shortened


def tls_context(url: httpx.URL) -> ssl.SSLContext:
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


def proxy_for(url: httpx.URL, tls: ssl.SSLContext) -> httpx.Proxy | None:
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
