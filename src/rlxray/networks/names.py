"""The names of the networks, for code that must not import torch."""

FEEDFORWARD_NETWORKS = ("ife", "cnn-attention", "cnn", "nature")
FRAME_NETWORKS = (*FEEDFORWARD_NETWORKS, "s3ta")
