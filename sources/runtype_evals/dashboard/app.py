"""The routes. Templates escape every value, and no page has a script or loads anything from elsewhere."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ..errors import DestinationError, RuntypeEvalsError
from ..settings import Settings
from . import formats
from .case import read_case
from .overview import failing_tenants, in_order, read_findings, read_overview, search
from .reading import Page, Read, Reader
from .suite import read_suite

_FOLDER = Path(__file__).parent
_FINDINGS_GO_HERE = "<!-- findings -->"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(settings: Settings, command: str = "runtype-evals") -> Starlette:
    """`command` is how the pages' hints name the program."""
    reader = Reader(settings)
    templates = Environment(
        loader=FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: "" if value is None else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= formats.FILTERS
    templates.globals |= {one.__name__: one for one in (formats.url, in_order, failing_tenants, search)}
    templates.globals["command"] = command

    def fill(template: str, values: Page) -> str:
        return templates.get_template(f"{template}.html").render(values)

    def render(template: str, status: int, **values: Any) -> Response:
        """Sends the page at once and its findings afterwards, since those can take seconds to read."""
        html = fill(template, values | {"is_pending": not reader.has_kept(read_findings)})
        start, has_findings, end = html.partition(_FINDINGS_GO_HERE)
        if not has_findings:
            return HTMLResponse(html, status, _HEADERS)

        def pieces() -> Iterator[str]:
            yield start
            try:
                findings = reader.read(read_findings)[1]
                if findings is None:
                    raise DestinationError("The dataset has changed.")
                yield fill(f"{template}_findings", values | findings) + end
            except RuntypeEvalsError as error:
                yield fill("no_findings", {"error": str(error)}) + end

        return StreamingResponse(pieces(), status, _HEADERS, "text/html")

    def route(path: str, template: str, read: Read, *parameters: str) -> Route:
        def respond(request: Request) -> Response:
            if request.method == "POST":  # the Refresh button
                reader.clear()
                return RedirectResponse(f"{path}?{request.url.query}".rstrip("?"), 303)
            if request.headers.get("cache-control") in ("max-age=0", "no-cache"):  # the browser's reload
                reader.recheck_freshness()
            # Postgres refuses a NUL, and no stored id has one.
            asked = {name: value.replace("\0", "\ufffd") for name, value in request.query_params.items()}
            try:
                freshness, page = reader.read(read, *(asked.get(name) or None for name in parameters))
            except RuntypeEvalsError as error:
                return render("unreadable", 503, freshness=None, error=str(error))
            if not freshness.is_ready:
                return render("not_ready", 503, freshness=freshness)
            if page is None:
                return render("unknown", 404, freshness=freshness, kind=template, asked=asked)
            return render(template, 200, freshness=freshness, asked=asked, **page)

        return Route(path, respond, methods=["GET", "POST"])

    def no_such_page(request: Request, error: Exception) -> Response:
        return render("unknown", 404, freshness=None, kind="page", asked={})

    return Starlette(
        # Ids go in the query, where any text survives. In a path, a browser would rewrite `/` and `..`.
        routes=[
            route("/", "overview", read_overview),
            route("/suite", "suite", read_suite, "id", "run", "other"),
            route("/case", "case", read_case, "suite", "id", "run", "result"),
            Mount("/static", StaticFiles(directory=_FOLDER / "static")),
        ],
        # Other host names are refused, so that no website can read the pages by DNS rebinding.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
        exception_handlers={404: no_such_page},
    )
