title: null
seed: 0
device: auto
sample_rate: null
trainer:
  devices: 1
cache:
  dir: null
  gigabytes: 10
data:
  name: default
  root: null
  annotations: null
  tier: null
  channel: null
  speaker_level: null
  speaker_pattern: null
  map: null
  score_map: null
  keep:
  - iː
  - oː
  - uː
  - d
  drop: null
  unknown:
  - '?'
  folds: null
  split_by: null
  train: null
  test: null
  validation: 0.2
  within_speaker: false
  protocol: null
  dialects: null
features:
  name: lpcc
  order: 16
  coefficients: 17
  window: 0.03
  hop: 0.01
  deltas: null
  normalize: none
pooling:
  name: segmental
transform:
  name: lda
  components: null
model:
  name: mlp
  hidden: 16
  epochs: 5
  patience: 10
  balance: false
classifier:
  name: flat
