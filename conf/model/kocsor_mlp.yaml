# Kocsor, Tóth and Felföldi's network: one hidden layer, stopped after 20 epochs without gain.
name: mlp
hidden: 150
activation: relu
dropout: 0.0
input_dropout: 0.0
weight_decay: 0.5
learning_rate: 0.02
batch_size: 1024
epochs: 25
patience: 20
threshold: 0.0001
finetune: 0.25
narrow_band: 0.0
