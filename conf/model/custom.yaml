name: custom
net: {} # model.net._target_=mine.Net, and its keywords, as in model.net.width=32
input: vectors # or frames
epochs: 20
balance: false
