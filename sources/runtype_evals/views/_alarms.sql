-- One row per suite and critical finding that is open: the earliest run that raised it.
select * from {alarms(_references) by suite} as alarms
