# A committee of the chosen stages and a shallow TDNN on the same frames, as suits an encoder's.
name: committee
members:
  first: {}
  second:
    transform: none
    model:
      {name: tdnn, layers: 1, neighbours: 1, width: 192, epochs: 12, dropout: 0.3, colour: 0.0, narrow_band: 0.0}
