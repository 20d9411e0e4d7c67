-- Whether a run failed or was cancelled.
status in ('failed', 'cancelled', 'canceled')
