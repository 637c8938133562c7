# TIMIT's standard protocol. Give your copy as data.root.
defaults: [default, _self_]
name: timit
protocol: timit
map: timit48
score_map: timit39
drop: [q]
