# Any other argument of the Trainer can be given too, as in trainer.max_time=00:01:00:00.
_target_: lightning.pytorch.Trainer
devices: 1 # processes that train a network, GMM or HMM together
max_epochs: null # overrides model.epochs, or EM's model.iterations
precision: null # bfloat16 where it is faster; or 32-true, bf16-mixed, 16-mixed
gradient_clip_val: null
accumulate_grad_batches: null
