name: logmel
bands: 40
window: 0.025
hop: 0.01
deltas: null # 0, 1 or 2; null leaves it to the model
normalize: none # or recording, speaker, auto
