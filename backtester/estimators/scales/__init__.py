"""Robust scales of single columns, which several families use."""
