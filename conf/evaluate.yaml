defaults:
  - _self_
  - data: default # settings that are not given come from the saved model
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

run: null # a training run's folder, or a model file
net: null # for model=custom, its class, as in mine.Net
report: true # report.html and plots/
device: auto

hydra:
  output_subdir: null # .hydra/ is written with the results
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S-%f}_evaluation
  help:
    template: |
      Score a saved classifier on its own test set, or on another corpus.

        phonetorch evaluate run=RUN [data.root=PATH]

      $CONFIG
