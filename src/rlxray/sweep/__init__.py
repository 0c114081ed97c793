"""Many agents or trainings from one file, on a pool of processes or on Ray."""
