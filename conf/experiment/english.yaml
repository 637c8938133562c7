# @package _global_
# The recipe of the model inside the package, for hours of speech.
defaults:
  - best_recognizer
  - _self_

model:
  width: 192
  layers: 8
  epochs: 44
  batch_size: 32
  dropout: 0.05
  warp: 0.12
recognizer:
  copies: 8
