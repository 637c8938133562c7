# @package _global_
defaults:
  - override /model: kocsor_gmm
  - override /transform: ica
