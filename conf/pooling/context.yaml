name: context
widths: [0.03, 0.08] # seconds on either side
