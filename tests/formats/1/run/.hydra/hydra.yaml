hydra:
  run:
    dir: run
  sweep:
    dir: multirun/${now:%Y-%m-%d_%H-%M-%S}
    subdir: ${run_name:}
  launcher:
    _target_: hydra._internal.core_plugins.basic_launcher.BasicLauncher
  sweeper:
    _target_: hydra._internal.core_plugins.basic_sweeper.BasicSweeper
    max_batch_size: null
    params: null
  help:
    app_name: ${hydra.job.name}
    header: '${hydra.help.app_name} is powered by Hydra.

      '
    footer: 'Powered by Hydra (https://hydra.cc)

      Use --hydra-help to view Hydra specific help

      '
    template: "Train, score and save a phoneme classifier.\n\n  phonetorch train data.root=PATH\
      \ model=svm features=mfcc\n  phonetorch train -m model=mlp,gmm,svm transform=none,lda\n\
      \nChoices, as GROUP=CHOICE:\n\n$APP_CONFIG_GROUPS\nSettings, as in model.epochs=10:\n\
      \n$CONFIG\n"
  hydra_help:
    template: 'Hydra (${hydra.runtime.version})

      See https://hydra.cc for more info.


      == Flags ==

      $FLAGS_HELP


      == Configuration groups ==

      Compose your configuration from those groups (For example, append hydra/job_logging=disabled
      to command line)


      $HYDRA_CONFIG_GROUPS


      Use ''--cfg hydra'' to Show the Hydra config.

      '
    hydra_help: ???
  hydra_logging:
    version: 1
    root: null
    disable_existing_loggers: false
  job_logging:
    version: 1
    root: null
    disable_existing_loggers: false
  env: {}
  mode: RUN
  searchpath: []
  callbacks:
    folder:
      _target_: phonetorch.experiment.jobs.SweepFolder
  output_subdir: .hydra
  overrides:
    hydra:
    - hydra.run.dir='run'
    - hydra.mode=RUN
    task:
    - model=mlp
    - ++model.hidden=16
    - ++model.epochs=5
    - features=lpcc
    - transform=lda
    - ++data.keep=['iː','oː','uː','d']
  job:
    name: launch
    chdir: null
    override_dirname: ++data.keep=['iː','oː','uː','d'],++model.epochs=5,++model.hidden=16,features=lpcc,model=mlp,transform=lda
    id: ???
    num: ???
    config_name: train
    env_set: {}
    env_copy: []
    config:
      override_dirname:
        kv_sep: '='
        item_sep: ','
        exclude_keys: []
  runtime:
    version: 1.3.8
    version_base: '1.3'
    cwd: /example
    config_sources:
    - path: hydra.conf
      schema: pkg
      provider: hydra
    - path: /example/conf
      schema: file
      provider: main
    - path: ''
      schema: structured
      provider: schema
    output_dir: /example/run
    choices:
      launcher: null
      cell: null
      experiment: null
      classifier: flat
      model: mlp
      transform: lda
      pooling: segmental
      features: lpcc
      data: default
      hydra/env: default
      hydra/callbacks: null
      hydra/job_logging: none
      hydra/hydra_logging: none
      hydra/hydra_help: default
      hydra/help: default
      hydra/sweeper: basic
      hydra/launcher: basic
      hydra/output: default
  verbose: false
