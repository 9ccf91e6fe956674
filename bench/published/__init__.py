"""`./dev models`: the examples on published weights, checked and timed beside PyTorch."""
