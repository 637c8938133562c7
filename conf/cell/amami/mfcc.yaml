# @package _global_
defaults:
  - override /features: mfcc
  - override /classifier: hierarchy

title: MFCC
classifier:
  decision: hard
