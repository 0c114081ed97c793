"""Trainers and distillation."""
