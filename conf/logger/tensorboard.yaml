tensorboard:
  _target_: lightning.pytorch.loggers.TensorBoardLogger
  default_hp_metric: false
  flush_secs: 2
