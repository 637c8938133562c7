name: lda
components: null # classes - 1
