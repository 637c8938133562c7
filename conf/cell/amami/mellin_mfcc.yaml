# @package _global_
defaults:
  - override /features: mellin_mfcc
  - override /classifier: hierarchy

title: Mellin-MFCC
features:
  phase: false
classifier:
  decision: hard
