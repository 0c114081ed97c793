"""The names of the networks, for code that must not import torch."""

MASKING_NETWORKS = ("ife", "cnn-attention")
FEEDFORWARD_NETWORKS = (*MASKING_NETWORKS, "cnn", "nature")
FRAME_NETWORKS = (*FEEDFORWARD_NETWORKS, "s3ta")
