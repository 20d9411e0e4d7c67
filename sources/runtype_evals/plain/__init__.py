"""The plain dlt source, for a pipeline of the user's own."""
