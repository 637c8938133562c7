# A committee of the chosen stages and a small MLP on MFCC in context.
name: committee
members:
  first: {}
  second:
    features: {name: mfcc, normalize: auto}
    pooling: context
    transform: none
    model: {name: mlp, hidden: [256, 256]}
