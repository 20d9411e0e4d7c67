"""Reading an agent's deployments, newest first, through a `pagination` whose shape isn't promised."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field

from ..errors import ApiError, BadResponseError
from .agent_models import Deployment, DeploymentPage
from .paging import MAX_PAGES

PAGE_SIZE = 100

# In lower case and without underscores.
_MORE_FIELDS = ("hasmore", "hasnextpage", "hasnext")
_NEXT_FIELDS = ("nextcursor", "endcursor", "next")


@dataclass
class DeploymentList:
    items: dict[str, Deployment] = field(default_factory=dict)  # by id
    error: ApiError | None = None  # set if older ones may be missing


def read_deployments(
    get_page: Callable[[str | None], DeploymentPage], known: Container[str]
) -> DeploymentList:
    """Runtype only ever adds to the list, so the page that has a known id is the last one needed."""
    found, cursor = DeploymentList(), None
    try:
        for _ in range(MAX_PAGES):
            page, count_before = get_page(cursor), len(found.items)
            found.items |= {item["id"]: item for item in page.data}
            if any(item["id"] in known for item in page.data) or not (cursor := _next_cursor(page, cursor)):
                return found
            if page.data and len(found.items) == count_before:
                break
        raise BadResponseError("Its list of deployments repeats its pages or never ends. Tell Runtype.")
    except ApiError as error:
        found.error = error
        return found


def _next_cursor(page: DeploymentPage, sent: str | None) -> str | None:
    fields = {name.lower().replace("_", ""): value for name, value in (page.pagination or {}).items()}
    has_more = next((fields[name] for name in _MORE_FIELDS if isinstance(fields.get(name), bool)), None)
    if has_more is False:
        return None
    for name in (*_NEXT_FIELDS, "cursor"):
        value = fields.get(name)
        is_echo = str(value) == sent and (name == "cursor" or not page.data)
        if type(value) in (str, int) and value != "" and not is_echo:
            return str(value)
    is_full = len(page.data) in (PAGE_SIZE, fields.get("limit"))
    may_have_more = has_more or (is_full and fields.keys().isdisjoint(_NEXT_FIELDS))
    return page.data[-1]["id"] if page.data and may_have_more else None
