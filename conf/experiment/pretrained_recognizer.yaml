# @package _global_
# What experiment=pretrained means with task=recognize.
defaults:
  - override /features: pretrained
  - override /model: tdnn

task: recognize
features:
  layers: [3, 6]
model:
  layers: 3
  epochs: 40
  dropout: 0.2
  narrow_band: 0.0 # copies would double the encoder's work
