"""The `runtype-evals` command. Nothing else in the package prints."""
