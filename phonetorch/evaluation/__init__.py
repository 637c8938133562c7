"""Figures and statistics. Nothing here draws or prints."""
