"""The connections to the API: through which proxy they go, and which certificates they trust."""

import os
import ssl
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import truststore
import urllib3
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, make_headers, parse_url

from ..errors import SettingsError
from ..settings import is_loopback
from ..text import shortened


def connection_pool(url: Url, size: int) -> urllib3.HTTPConnectionPool:
    """Opens no connection yet. A variable that can't be used raises a SettingsError that names it."""
    tls = _tls_context() if url.scheme == "https" else None
    if (proxy := _proxy_for(url)) is None:
        return urllib3.PoolManager(maxsize=size, ssl_context=tls).connection_from_url(url.url)
    return urllib3.ProxyManager(
        proxy._replace(auth=None).url,
        proxy_headers=make_headers(proxy_basic_auth=unquote(proxy.auth, "latin-1") if proxy.auth else None),
        proxy_ssl_context=tls,
        maxsize=size,
        ssl_context=tls,
    ).connection_from_url(url.url)


def _tls_context() -> ssl.SSLContext:
    """Trusts the system's certificates, and those that OpenSSL's two variables name."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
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


def _proxy_for(url: Url) -> Url | None:
    # Loopback may be plain http, where a proxy would see the key.
    if is_loopback(url.host or "") or proxy_bypass(url.netloc or ""):
        return None
    proxies = getproxies()
    if (kind := next((kind for kind in ("https", "all") if kind in proxies), None)) is None:
        return None
    address = proxies[kind].strip()
    try:
        proxy = parse_url(address if "://" in address else f"http://{address}")
    except LocationParseError:
        proxy = Url()
    if proxy.scheme in ("http", "https") and proxy.host and proxy.request_uri == "/" and not proxy.fragment:
        return proxy
    variable = f"{kind}_proxy" if os.environ.get(f"{kind}_proxy") else f"{kind.upper()}_PROXY"
    raise SettingsError(  # without the value, which may hold a password
        f"{variable} is not the address of an HTTP proxy, and SOCKS is not supported. Set HTTPS_PROXY to "
        f"http://HOST:PORT, with any login percent-encoded, or add {url.host} to NO_PROXY."
    )
