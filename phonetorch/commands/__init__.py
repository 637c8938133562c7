"""The subcommands that need no Hydra. Each module has `run(options)`."""
