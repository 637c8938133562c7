defaults:
  - override /pooling@_global_.pooling: thirds

name: formants
# The others are b1, b2, b3, intensity and voicing. They cost accuracy on vowels.
measures: [f1, f2, f3, f0]
deltas: null # 0, 1 or 2; null leaves it to the model
normalize: none # or recording, speaker, auto
