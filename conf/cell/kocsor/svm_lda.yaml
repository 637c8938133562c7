# @package _global_
defaults:
  - override /model: kocsor_svm
  - override /transform: lda
