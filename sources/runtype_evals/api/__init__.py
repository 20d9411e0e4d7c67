"""Everything that knows HTTP or Runtype's JSON."""
