"""Fitting stages and classifiers. This is the only user of Lightning."""
