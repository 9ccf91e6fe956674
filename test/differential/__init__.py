"""Random programs, run in every way that must give the same bits, and judged by NumPy.

recipes -> builder, moves, blocks -> a program -> runner -> shrinker. `balls`, `mathematics` and
`memory` are the oracle.
"""
