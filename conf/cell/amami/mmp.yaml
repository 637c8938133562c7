# @package _global_
defaults:
  - override /features: mellin_plp
  - override /classifier: hierarchy

title: MMP
features:
  phase: false
classifier:
  decision: hard
  nodes:
    vowels:
      features: {name: mellin_mfcc, phase: false, coefficients: 12, deltas: 2}
