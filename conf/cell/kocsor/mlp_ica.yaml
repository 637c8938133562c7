# @package _global_
defaults:
  - override /model: kocsor_mlp
  - override /transform: ica
