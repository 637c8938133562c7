"""Config in, run folder out. This is the only user of Hydra."""
