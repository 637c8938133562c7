# @package _global_
# The recipe of the model inside the package: for hours of speech, and a GPU.
defaults:
  - best_recognizer
  - _self_

model:
  width: 192
  layers: 8
  epochs: 160
  batch_size: 64
  finetune: 0.4
recognizer:
  copies: 12
