name: mlp
hidden: [512, 512]
epochs: 20
patience: 10
balance: false
