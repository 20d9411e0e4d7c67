-- Whether so many runs have followed this one that a critical finding of its own has ended.
age >= 10
