name: mean
parts: 3
duration: true
