# @package _global_
defaults:
  - override /features: plp
  - override /classifier: hierarchy

title: PLP
classifier:
  decision: hard
