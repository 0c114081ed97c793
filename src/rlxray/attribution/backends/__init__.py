"""Ways to compute perturbation saliency on images. `registry.py` lists them."""
