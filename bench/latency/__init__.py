"""The whole process of a small training run. `./dev bench latency` runs `command.py`."""
