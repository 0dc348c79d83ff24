"""The stochastic gradient descent that `mf` and `amf` share (Kelen 2016, chapters 2 to 4)."""
