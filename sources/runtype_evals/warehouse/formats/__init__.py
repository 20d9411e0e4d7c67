"""All that exists only because earlier releases stored things differently."""

from .upgrades import finish_upgrade, retire_states, upgrade, upgrade_pipeline

__all__ = ["finish_upgrade", "retire_states", "upgrade", "upgrade_pipeline"]
