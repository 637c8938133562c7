# @package _global_
defaults:
  - override /features: mfcc

title: flat MFCC
