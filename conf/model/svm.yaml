name: svm
kernel: rbf # or poly, linear
C: 10.0
gamma: scale
balance: false
