"""Tests of whether a difference between strategies is more than chance."""
