"""Estimators that forecast from rows in order of time."""
