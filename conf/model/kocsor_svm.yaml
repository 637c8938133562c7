# Kocsor, Tóth and Felföldi's cubic kernel. They give no C, gamma or coef0.
name: svm
kernel: poly
degree: 3
coef0: 1.0
C: 1.0
gamma: auto
