name: ica
variance: 0.95
contrast: logcosh # or exp, cube
update: symmetric # or deflation
