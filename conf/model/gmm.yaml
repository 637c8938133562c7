name: gmm
components: 2
covariance: auto # or diag, full
balance: false
