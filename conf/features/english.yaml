# The hidden layer of the model inside the package.
defaults:
  - override /pooling@_global_.pooling: thirds

name: hidden
run: english
