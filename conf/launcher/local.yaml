# @package _global_
# The Slurm launcher's machinery on this machine, with all cells at once: for trying a sweep out.
defaults:
  - override /hydra/launcher: submitit_local
