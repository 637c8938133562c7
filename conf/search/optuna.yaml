# Searches the settings that are given as intervals, ranges or lists, on validation speakers.
trials: 20
startup: 8 # trials drawn at random, before the earlier ones guide the choice
seed: 0
