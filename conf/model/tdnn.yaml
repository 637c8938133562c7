name: tdnn # best on features=logmel
epochs: null # by the corpus's size
balance: false
