# Amami and Ellouze's settings.
name: svm
kernel: rbf
C: 10.0
gamma: auto
