"""Figures for papers, drawn with Matplotlib and without a browser."""
