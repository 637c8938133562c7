# Kocsor, Tóth and Felföldi's HMM.
name: hmm
states: 3
components: 4
covariance: diag
algorithm: viterbi
deltas: 1
decision: bayes
