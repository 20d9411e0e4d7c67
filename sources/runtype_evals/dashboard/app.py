"""The script that Streamlit runs, with the settings as its one argument."""

import sys

from runtype_evals.dashboard.page import show_page  # a script has no package to be relative to

show_page(sys.argv[1])
