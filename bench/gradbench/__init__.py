"""`./dev gradbench`: Oblea as a tool for the GradBench suite."""
