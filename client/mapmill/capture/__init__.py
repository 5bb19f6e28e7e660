"""The script's half of capturing a function. `mapmill_common.capture` says how the whole works."""
