# @package _global_
defaults:
  - override /features: mellin_plp
  - override /classifier: hierarchy

title: Mellin-PLP
features:
  phase: false
classifier:
  decision: hard
