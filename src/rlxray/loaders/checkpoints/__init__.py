"""The checkpoints of rsl_rl, skrl and rl_games, opened without those libraries."""
