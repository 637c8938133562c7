name: hmm
states: 3
components: 2
covariance: auto # or diag, full
algorithm: viterbi # or baum_welch
deltas: 2
balance: false
