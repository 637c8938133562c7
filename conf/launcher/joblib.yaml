# @package _global_
# Jobs side by side on this machine, dealt over its GPUs.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: 2
