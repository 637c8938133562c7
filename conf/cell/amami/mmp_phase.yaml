# @package _global_
defaults:
  - override /features: mellin_plp
  - override /classifier: hierarchy

title: MMP with phase
classifier:
  decision: hard
  nodes:
    vowels:
      features: {name: mellin_mfcc, coefficients: 12, deltas: 2}
