"""Three linked levels of plain HTML over the views: overview, suite and case. Needs the `dashboard` extra."""
