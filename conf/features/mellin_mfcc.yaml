name: mellin_mfcc
phase: true # false gives the magnitudes alone
coefficients: 13
deltas: null # 0, 1 or 2; null leaves it to the model
normalize: none # or recording, speaker, auto
