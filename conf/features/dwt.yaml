name: dwt
moments: 12
levels: 6
splits: 3
deltas: null # 0, 1 or 2; null leaves it to the model
normalize: none # or recording, speaker, auto
