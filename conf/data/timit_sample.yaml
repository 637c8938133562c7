# NLTK's 16-speaker sample, downloaded on first use. For non-commercial use only.
defaults: [timit, _self_]
name: timit_sample
