# @package _global_
# The strongest recipe. It downloads an encoder of 380 MB, and needs the extra "pretrained".
defaults:
  - override /features: pretrained
  - override /pooling: thirds
  - override /model: mlp
  - override /classifier: with_tdnn

features:
  layers: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
  average: true
model:
  epochs: 15
  learning_rate: 0.002
  input_dropout: 0.2
  narrow_band: 0.0 # copies would double the encoder's work
