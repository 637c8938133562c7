"""Models made of Gaussian mixtures, which learn by EM."""
