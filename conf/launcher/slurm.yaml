# @package _global_
# One Slurm job a cell. Add hydra.launcher.partition=NAME.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    name: phonetorch
    timeout_min: 240
    cpus_per_task: 4
    gpus_per_node: 1
    mem_gb: 16
