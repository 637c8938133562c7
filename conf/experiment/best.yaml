# @package _global_
# The strongest recipe that needs nothing but your corpus.
defaults:
  - override /features: logmel
  - override /model: tdnn
  - override /classifier: with_mlp

features:
  normalize: auto
