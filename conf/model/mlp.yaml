name: mlp
hidden: [512, 512]
epochs: 30
patience: 10
balance: false
