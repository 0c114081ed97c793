"""ONNX policies, run in torch so that they take any batch and have gradients."""
