"""The routes. Templates escape every value, and no page has a script or loads anything from elsewhere."""

from collections.abc import Callable
from inspect import getmembers, isfunction
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ..errors import RuntypeEvalsError
from ..reconcile.sightings import is_stand_in
from ..settings import Settings
from . import content, formats
from .case import read_case
from .edits import seen_at
from .incident import read_incident
from .overview import read_overview
from .reading import Page, read_page
from .suite import read_suite
from .tenant import read_tenant

_FOLDER = Path(__file__).parent
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(settings: Settings, command: str = "runtype-evals") -> Starlette:
    """`command` is how the pages' hints name the program."""
    templates = Environment(
        loader=FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: "" if value is None else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= dict(
        getmembers(formats, isfunction) + getmembers(content, isfunction), seen_at=seen_at
    )
    templates.tests |= {"erased": is_stand_in, "old": formats.is_old}
    templates.globals |= {"url": formats.url, "command": command}
    for name in ("ui", "parts", "drawing"):  # the macros, each of which may use those before it
        templates.globals[name] = templates.get_template(f"{name}.html").module
    for name in templates.list_templates():  # now, so that the first page doesn't wait for it
        templates.get_template(name)

    def render(request: Request, template: str, status: int, **values: Any) -> Response:
        values = {"dataset": {}, "asked": request.query_params} | values
        return HTMLResponse(templates.get_template(f"{template}.html").render(values), status, _HEADERS)

    def route(path: str, template: str, read: Callable[..., Page | None], *parameters: str) -> Route:
        def respond(request: Request) -> Response:
            # Postgres refuses a NUL, and no stored id has one.
            ids = (request.query_params.get(name, "").replace("\0", "\ufffd") for name in parameters)
            try:
                dataset, page = read_page(settings, read, *ids)
            except RuntypeEvalsError as error:
                return render(request, "unreadable", 503, error=str(error))
            if not dataset["is_ready"]:
                return render(request, "not_ready", 503, dataset=dataset)
            if page is None:
                return render(request, "unknown", 404, dataset=dataset, kind=template)
            return render(request, template, 200, dataset=dataset, **page)

        return Route(path, respond)

    return Starlette(
        # Ids go in the query, where any text survives. In a path, a browser would rewrite `/` and `..`.
        routes=[
            route("/", "overview", read_overview, "q"),
            route("/incident", "incident", read_incident, "id"),
            route("/tenant", "tenant", read_tenant, "id"),
            route("/suite", "suite", read_suite, "id", "run", "other"),
            route("/case", "case", read_case, "suite", "id", "run", "result"),
            Mount("/static", StaticFiles(directory=_FOLDER / "static")),
        ],
        # Other host names are refused, so that no website can read the pages by DNS rebinding.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
        exception_handlers={404: lambda request, _: render(request, "unknown", 404, kind="page")},
    )
