# @package _global_
# The recogniser that Kocsor's classifiers were meant for: from audio to the lexicon's words.
defaults:
  - override /features: mfcc
  - override /model: hmm

task: recognize
features:
  normalize: recording
recognizer:
  words: lexicon
