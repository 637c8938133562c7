# @package _global_
# What experiment=best means with task=recognize.
defaults:
  - override /features: logmel
  - override /model: tdnn

task: recognize
features:
  normalize: recording
