csv:
  _target_: lightning.pytorch.loggers.CSVLogger
  flush_logs_every_n_steps: 1
