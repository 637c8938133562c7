# @package _global_
# The table of Kocsor, Tóth and Felföldi (2001). features=lpcc,fble widens it.
defaults:
  - override /features: lpcc
  - override /pooling: segmental

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      cell: >-
        kocsor/mlp_none, kocsor/mlp_lda, kocsor/mlp_pca, kocsor/mlp_ica,
        kocsor/gmm_none, kocsor/gmm_lda, kocsor/gmm_pca, kocsor/gmm_ica,
        kocsor/svm_none, kocsor/svm_lda, kocsor/svm_pca, kocsor/svm_ica,
        kocsor/hmm_none
