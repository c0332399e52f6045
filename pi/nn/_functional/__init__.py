"""The functions of `nn.functional`, one file to a family."""
