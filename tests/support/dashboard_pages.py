"""The dashboard's pages as a reader sees them, without a browser."""

import re
import socket
import threading
import weakref
from html.parser import HTMLParser
from urllib.parse import urlencode

import httpx
import uvicorn

from runtype_evals.configuration import load_settings
from runtype_evals.dashboard.app import create_app

_HTTP = httpx.Client(timeout=None, trust_env=False, headers={"Connection": "close"})
_VOID = {"meta", "link", "img", "input"}


class Element:
    def __init__(self, tag, attributes):
        self.tag, self.attributes, self.children = tag, attributes, []

    @property
    def text(self):
        """With a space between elements, but none before a stop or a comma."""
        return re.sub(r" (?=[.,:](?: |$))", "", " ".join(" ".join(self._pieces()).split()))

    def all(self, selector):
        """By `tag`, `.class` or `#id`."""
        found = []
        for child in self.children:
            if isinstance(child, Element):
                classes = [f".{name}" for name in child.attributes.get("class", "").split()]
                found += [child] * (selector in (child.tag, f"#{child.attributes.get('id')}", *classes))
                found += child.all(selector)
        return found

    def one(self, selector):
        [found] = self.all(selector)
        return found

    def texts(self, selector):
        return [element.text for element in self.all(selector)]

    def link(self, text):
        return next(link.attributes["href"] for link in self.all("a") if link.text == text)

    def _pieces(self):
        return [child.text if isinstance(child, Element) else child for child in self.children]


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("document", {})]

    def handle_starttag(self, tag, attributes):
        element = Element(tag, dict(attributes))
        self.open[-1].children.append(element)
        self.open += [element] * (tag not in _VOID)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


class Dashboard:
    """Serves on loopback from a thread, for as long as this object lives."""

    def __init__(self, warehouse, **settings):
        app = create_app(load_settings(**warehouse.settings | settings))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        weakref.finalize(self, setattr, server, "should_exit", True)

    def get(self, path, **options):
        return _HTTP.get(self.url + path, **options)

    def open(self, path="/", status=200, **query):
        response = self.get(path + f"?{urlencode(query)}" * bool(query))
        assert response.status_code == status, response.text
        parser = _Parser()
        parser.feed(response.text)
        [document] = parser.open
        return document
