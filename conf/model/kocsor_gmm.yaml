# Kocsor, Tóth and Felföldi's mixture.
name: gmm
components: 2
covariance: diag
restarts: 15
decision: bayes
