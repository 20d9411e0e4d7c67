"""What a run's `evalConfig` says about overrides. The field is untyped, and can hold prompts."""

from collections.abc import Iterator
from typing import Any

from .columns import Row


def override_facts(config: Any) -> Row:
    """Takes `overrides` and its older spellings, such as `stepOverrides` and `modelOverride`."""
    fields = config.items() if isinstance(config, dict) else ()
    settings: list[tuple[str, Any]] = []
    for name, value in fields:
        if name == "modelOverride" and isinstance(value, str) and value:
            settings.append(("model", value))
        elif name.lower().endswith(("override", "overrides")) and isinstance(value, dict | list):
            settings += _settings(value)
    models = sorted({value for name, value in settings if name == "model" and isinstance(value, str)})
    return {"has_overrides": bool(settings), "override_model": ", ".join(models) or None}


def _settings(overrides: Any) -> Iterator[tuple[str, Any]]:
    pending: list[tuple[str, Any]] = [("", overrides)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += ((name, item) for item in value)
        elif value is not None or name == "advisor":  # a null advisor switches the advisor off
            yield name, value
