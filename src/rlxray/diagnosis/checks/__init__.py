"""One small function for each code. docs/diagnoses.md explains the thresholds."""
