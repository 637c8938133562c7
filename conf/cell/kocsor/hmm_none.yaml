# @package _global_
defaults:
  - override /model: kocsor_hmm
  - override /transform: none
