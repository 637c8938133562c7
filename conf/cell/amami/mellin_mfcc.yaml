# @package _global_
defaults:
  - override /features: mellin_mfcc
  - override /classifier: hierarchy

title: Mellin-MFCC
classifier:
  decision: hard
