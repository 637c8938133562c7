# @package _global_
# The table of Amami and Ellouze (2015): five hierarchies, and a flat SVM to compare them with.
defaults:
  - override /pooling: mean
  - override /model: amami_svm

data:
  dialects: [paper]
features:
  coefficients: 12
  deltas: 2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      cell: amami/mfcc, amami/plp, amami/mellin_mfcc, amami/mellin_plp, amami/mmp, amami/flat
