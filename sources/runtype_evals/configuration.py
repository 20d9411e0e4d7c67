"""Where settings come from: arguments, then Runtype's variables, then dlt's providers."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher, get_close_matches
from enum import Enum, auto
from pathlib import Path
from typing import Any

import dlt
import tomlkit
from dlt.common.configuration.exceptions import ConfigProviderException
from dlt.common.typing import TSecretValue
from pydantic import ValidationError

from .dlt_internals import stop_telemetry
from .errors import SettingsError
from .settings import Settings
from .text import shortened

NAME = "runtype_evals"  # of the source, its config section, and the pipeline that `sync` runs
_SECTION = ("sources", NAME)
_VARIABLE_PREFIX = "SOURCES__RUNTYPE_EVALS__"
_VENDOR_VARIABLES = {"api_key": "RUNTYPE_API_KEY", "api_url": "RUNTYPE_API_URL"}
_SELECTION = {"suite_ids", "agent_id", "flow_id"}
_SECRETS = {"api_key", "notify_urls"}
_DLT_SUBSECTIONS = {"extract", "normalize", "data_writer", "schema"}
_DLT_SECTIONS = {"runtime", "extract", "normalize", "load", "data_writer", "schema"}
# dlt offers what stands at the top or in [sources] to every source, and any source may have these.
_COMMON_NAMES = {"api_key", "api_url", "database", "concurrency", "max_wait", "full_refresh"}
_NEGATED = {"no_content": "content", "no_history": "history"}  # as the flags spell them
_VARIABLE = re.compile(r"(.*?RUNTYPE(?:_+EVALS?)?(?:_SOURCE)?|SOURCES)_+(.+)")


Section = tuple[str, ...]


class _Reader(Enum):
    """Who is meant by one of our settings' names, outside our section."""

    US = auto()
    MAYBE_US = auto()  # another source may read it there
    OTHERS = auto()


def load_settings(defaults: Mapping[str, Any] | None = None, /, **arguments: Any) -> Settings:
    """An argument of None counts as not given."""
    given = {name: value for name, value in arguments.items() if value is not None}
    try:
        _refuse_misspellings(given)
        _refuse_misplaced(given)
        # Suites chosen by argument replace the whole configured selection instead of adding to it.
        skipped = given.keys() | (_SELECTION if _SELECTION & given.keys() else set())
        configured = {name: _configured(name) for name in Settings.model_fields if name not in skipped}
    except ConfigProviderException as error:
        raise SettingsError(_unreadable_config(error)) from None
    found = {name: value for name, value in configured.items() if value is not None}
    try:
        settings = Settings(**{**(defaults or {}), **found, **given})
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        raise SettingsError(f"The setting `{first['loc'][0]}` is not valid: {reason}.") from None
    if "destination" in given and "database" not in given and str(settings.destination).lower() != "duckdb":
        return settings.model_copy(update={"database": None})  # that was for the configured destination
    return settings


def settings_in_force(settings: Settings) -> dict[str, Any]:
    """Every setting as a JSON value, safe to print: of a secret it says only whether it is set."""
    shown = settings.model_dump(mode="json", exclude={"destination"})
    # A destination given as an object carries its credentials.
    shown["destination"] = getattr(settings.destination, "destination_name", str(settings.destination))
    shown |= {name: "(set)" for name in _SECRETS if getattr(settings, name)}
    return {name: shown[name] for name in Settings.model_fields}


def turn_telemetry_off_by_default() -> None:
    """dlt reports usage unless told not to. Here it does so only if the user says so."""
    if dlt.config.get("runtime.dlthub_telemetry") is None:
        dlt.config["runtime.dlthub_telemetry"] = False
        stop_telemetry()


def _configured(name: str) -> Any:
    if from_vendor := os.environ.get(_VENDOR_VARIABLES.get(name, ""), "").strip():
        return from_vendor
    # Straight from the providers, because dlt's accessors copy what they read into the trace.
    hint: Any = TSecretValue if name in _SECRETS else Any
    for provider in dlt.config.config_providers:
        value, _ = provider.get_value(name, hint, "", *_SECTION)
        if value is not None and name in _SECRETS and not provider.supports_secrets:
            raise SettingsError(
                f"`{name}` is in config.toml, which gets shared. Move it to .dlt/secrets.toml."
            )
        if value is not None and (value != "" or name in _SELECTION):
            return value
    return None


def _refuse_misspellings(arguments: Iterable[str]) -> None:
    for name, place in (*((name, "the arguments") for name in arguments), *_configured_names()):
        if name not in Settings.model_fields and name not in _DLT_SUBSECTIONS:
            close = get_close_matches(name.lower(), Settings.model_fields, n=1)
            advice = f"Did you mean `{close[0]}`?" if close else f"Known: {', '.join(Settings.model_fields)}."
            raise SettingsError(f"Unknown setting `{shortened(name)}` in {place}. {advice}")


def _configured_names() -> Iterator[tuple[str, str]]:
    """Each name in this source's own section, and where it is."""
    for variable in os.environ:
        if variable.startswith(_VARIABLE_PREFIX):
            yield variable.removeprefix(_VARIABLE_PREFIX).split("__")[0].lower(), f"the variable {variable}"
    for provider in dlt.config.config_providers:
        if provider.name.endswith(".toml"):
            section, _ = provider.get_value(NAME, dict, "", "sources")
            if isinstance(section, Mapping):
                yield from ((name, provider.name) for name in section)


def _refuse_misplaced(arguments: Mapping[str, Any]) -> None:
    """One that may be another source's is let be, once ours has a value of its own."""
    for section, written, place in _names_elsewhere():
        name = written.lower().replace("-", "_")
        name = _NEGATED.get(name, name)
        reader = _reader_of(section, name)
        if reader is _Reader.US or (
            reader is _Reader.MAYBE_US and name not in arguments and _configured(name) is None
        ):
            file = "secrets.toml" if name in _SECRETS else "config.toml"
            theirs = (
                "" if reader is _Reader.US else " If it is another source's, give this one its own there."
            )
            raise SettingsError(
                f"`{name}` in {shortened(place)} would have no effect. Set it under [sources.{NAME}] in "
                f".dlt/{file} instead, or as {_VARIABLE_PREFIX}{name.upper()}.{theirs}"
            )


def _names_elsewhere() -> Iterator[tuple[Section, str, str]]:
    """Each name that stands where this source would never read it, with its section and that in words."""
    for variable, value in os.environ.items():
        if value and not variable.startswith(_VARIABLE_PREFIX) and (match := _VARIABLE.fullmatch(variable)):
            prefix, name = match[1].lower(), match[2].lower()
            # Runtype's own tools, and programs that call an agent, have variables that begin with RUNTYPE.
            if prefix.startswith("source") or "eval" in prefix or name.endswith("content"):
                yield tuple(prefix.split("__")), name, f"the variable {variable}"
    for provider in dlt.config.config_providers:
        for file in map(Path, provider.locations):
            if file.suffix == ".toml" and file.is_file():
                for section, name in _entries(tomlkit.parse(file.read_text(encoding="utf-8")).unwrap()):
                    place = f"[{'.'.join(section)}]" if section else "no section"
                    if section != _SECTION:
                        yield section, name, f"{place} of {file.name}"


def _entries(table: Mapping[str, Any], section: Section = ()) -> Iterator[tuple[Section, str]]:
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _entries(value, (*section, name))
        else:
            yield section, name


def _reader_of(section: Section, name: str) -> _Reader:
    if name not in Settings.model_fields:
        return _Reader.OTHERS
    if "destination" in section:  # where a line lands that is added to the end of secrets.toml
        return _Reader.OTHERS if name in {*_COMMON_NAMES, "dataset", "destination"} else _Reader.MAYBE_US
    parts = [re.sub("[^a-z]|sources?|pipeline", "", part.lower()) for part in section]
    is_like_ours = any(SequenceMatcher(None, part, "runtypeevals").ratio() > 0.82 for part in parts)
    if is_like_ours or (section and _DLT_SECTIONS.issuperset(section)):
        return _Reader.US
    is_for_any_source = not any(parts) and name not in _COMMON_NAMES
    return _Reader.MAYBE_US if is_for_any_source or "runtype" in parts else _Reader.OTHERS


def _unreadable_config(error: ConfigProviderException) -> str:
    where = f"{error.provider_name} can't be read"
    cause = error.__context__
    if line := getattr(cause, "line", None):  # never the line itself, which may hold the key
        return (
            f"{where} at line {line}. Look there for missing quotes, a repeated name or a pasted no-break "
            "space, and save the file as UTF-8 without a byte order mark."
        )
    if isinstance(cause, UnicodeError):
        return f"{where}. Save it as UTF-8 without a byte order mark."
    return f"{where}: {shortened(str(cause))}"
