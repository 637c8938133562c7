name: klda
landmarks: 2000
ridge: 0.02
