# @package _global_
# The strongest recipe that needs nothing but your corpus.
defaults:
  - override /features: logmel
  - override /model: tdnn

features:
  normalize: auto
