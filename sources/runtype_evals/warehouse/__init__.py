"""Everything that knows dlt's runtime or the destination."""
