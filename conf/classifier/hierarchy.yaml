name: hierarchy
tree: phonetic # or learned, or a YAML file
decision: soft # or hard
nodes: {} # as in classifier.nodes.vowels.features=fble
