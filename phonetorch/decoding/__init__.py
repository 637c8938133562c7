"""Graphs of HMM states, and the one search over them."""
