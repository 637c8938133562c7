name: pca
variance: 0.95
