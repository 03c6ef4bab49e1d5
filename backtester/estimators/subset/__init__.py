"""Estimators that leave outlying rows out."""
