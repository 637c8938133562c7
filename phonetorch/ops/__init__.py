"""Plain functions on tensors, and what each kind of device can afford."""
