# @package _global_
# The strongest recipe. It downloads an encoder of 380 MB, and needs the extra "pretrained".
defaults:
  - override /features: pretrained
  - override /pooling: mean
  - override /model: mlp

pooling:
  parts: 2
  duration: true
