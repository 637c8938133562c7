# @package _global_
defaults:
  - override /features: mellin_mfcc
  - override /classifier: hierarchy

title: Mellin-MFCC with phase
classifier:
  decision: hard
