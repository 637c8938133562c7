checkpoint:
  _target_: lightning.pytorch.callbacks.ModelCheckpoint
  monitor: val/accuracy
  mode: max
