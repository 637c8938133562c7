"""Results as people read them: the terminal, plots, tables, HTML and TensorBoard."""
