# A saved TDNN's hidden layer. features=FOLDER is short for this.
defaults:
  - override /pooling@_global_.pooling: thirds

name: hidden
run: null
