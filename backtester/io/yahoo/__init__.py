"""Prices from Yahoo Finance, and their store on disk."""
