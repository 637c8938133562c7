name: klda
landmarks: 4000
ridge: 0.06
