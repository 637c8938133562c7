# The TDNN of experiment=best: deeper, and at half the frame rate.
name: tdnn
stride: 2
blocks: 2
width: 160
layers: 6
learning_rate: 0.004
warp: 0.15
colour: 0.2
