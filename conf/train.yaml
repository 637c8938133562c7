defaults:
  - _self_
  - data: default
  - pooling: segmental
  - features: mfcc
  - transform: none
  - model: mlp
  - classifier: flat
  - trainer: default
  - callbacks: none
  - logger: tensorboard
  - search: null
  - experiment: null
  - cell: null
  - launcher: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

task: classify # or align, recognize
aligner: {} # its settings, as in aligner.rounds=20
recognizer: {} # as in recognizer.words=FILE
init: null # english or a run, whose network this one starts from
title: null # the run's name in a sweep's tables
report: true # report.html and plots/, for a single run
seed: 0
device: auto # or cpu, cuda, cuda:1
sample_rate: null # the corpus's lowest, at most 22,050 Hz
cache:
  dir: null # $PHONETORCH_CACHE, or the system's cache folder
  gigabytes: 10 # 0 keeps no features or transforms

hydra:
  output_subdir: null # .hydra/ is written with the results
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S}_${phonetorch_run:}
  sweep:
    dir: multirun/${now:%Y-%m-%d_%H-%M-%S}
    subdir: ${phonetorch_run:}
  callbacks:
    folder:
      _target_: phonetorch.experiment.sweep_folder.SweepFolder
  help:
    template: |
      Train, score and save a phoneme classifier, an aligner (task=align) or a recogniser
      (task=recognize).

        phonetorch train data.root=PATH model=svm features=mfcc
        phonetorch train -m model=mlp,gmm,svm transform=none,lda

      Choices, as GROUP=CHOICE:

      $APP_CONFIG_GROUPS
      Settings, as in model.epochs=10:

      $CONFIG
