"""Estimators that give distant rows less weight."""
