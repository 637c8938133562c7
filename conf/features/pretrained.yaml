name: pretrained
encoder: facebook/wav2vec2-base-960h # a name on huggingface.co, or a folder
layers: [6]
average: false # true takes their mean
deltas: null # 0, 1 or 2; null leaves it to the model
normalize: none # or recording, speaker, auto
