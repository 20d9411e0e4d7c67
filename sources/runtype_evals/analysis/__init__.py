"""Pure judgement: a suite's history goes in, and comparisons, incidents and findings come out."""
