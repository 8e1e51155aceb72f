"""Softmax refits on a PyTorch device: the quadratic start, and then L-BFGS on all pairs at once.

A batch goes to the device once, and its answers come back once. Every tensor is float64, which
neither TF32, autocast nor ``set_float32_matmul_precision`` can make less precise.
"""
