"""The one-against-one kernel SVM.

`solver` schedules the class pairs and chooses kernel rows, `rows` computes and holds them, and
`smo_cpu` or `smo_cuda` runs the inner loop on them. `sums` applies the fitted support vectors.
"""
