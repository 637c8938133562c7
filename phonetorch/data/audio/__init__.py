"""Decoding recordings, and what listening to them shows."""
