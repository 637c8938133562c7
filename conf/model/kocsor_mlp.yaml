# Kocsor, Tóth and Felföldi's network: one hidden layer, stopped after 20 epochs without gain.
name: mlp
hidden: 150
activation: relu
dropout: 0.0
input_dropout: 0.0
weight_decay: 0.1
learning_rate: 0.01
epochs: 25
patience: 20
threshold: 0.0001
