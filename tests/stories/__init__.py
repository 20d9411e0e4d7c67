"""Histories and the answers that the views must give. test_views.py plays them on every warehouse."""
