# @package _global_
defaults:
  - override /features: mellin_plp
  - override /classifier: hierarchy

title: Mellin-PLP with phase
features:
  power: 0.0 # the logarithm, as in the paper
classifier:
  decision: hard
