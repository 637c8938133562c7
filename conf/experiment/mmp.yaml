# @package _global_
# Amami and Ellouze's system (2015): Mellin-MFCC among vowels, and Mellin-PLP at every other node.
defaults:
  - override /features: mellin_plp
  - override /pooling: mean
  - override /model: amami_svm
  - override /classifier: hierarchy

data:
  dialects: [paper]
features:
  phase: false
  coefficients: 12
  deltas: 2
classifier:
  decision: hard
  nodes:
    vowels:
      features: {name: mellin_mfcc, phase: false, coefficients: 12, deltas: 2}
