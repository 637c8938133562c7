name: mean
parts: 1
duration: false
