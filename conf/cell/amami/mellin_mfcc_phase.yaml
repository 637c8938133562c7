# @package _global_
defaults:
  - override /features: mellin_mfcc
  - override /classifier: hierarchy

title: Mellin-MFCC with phase
features:
  power: 0.0 # the logarithm, as in the paper
classifier:
  decision: hard
