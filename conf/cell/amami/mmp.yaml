# @package _global_
defaults:
  - override /features: mellin_plp
  - override /classifier: hierarchy

title: MMP
classifier:
  decision: hard
  nodes:
    vowels:
      features: {name: mellin_mfcc, coefficients: 12, deltas: 2}
