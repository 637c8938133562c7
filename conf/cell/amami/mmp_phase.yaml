# @package _global_
defaults:
  - override /features: mellin_plp
  - override /classifier: hierarchy

title: MMP with phase
features:
  power: 0.0 # the logarithm, as in the paper
classifier:
  decision: hard
  nodes:
    vowels:
      features: {name: mellin_mfcc, power: 0.0, coefficients: 12, deltas: 2}
