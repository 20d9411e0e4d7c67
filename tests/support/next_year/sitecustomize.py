"""With this folder in PYTHONPATH, Python's clock is a year ahead, in child processes too.

Databases keep the real clock.
"""

import time

import time_machine

time_machine.travel(time.time() + 365 * 24 * 3600).start()
time.time()  # the moved clock starts to tick when it is first read
