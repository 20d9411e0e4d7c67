"""Decides what to ask the API for and which rows changed. Knows neither dlt nor the warehouse."""
