name: default
root: null # a folder or a table of segments; null is the embedded synthetic corpus

annotations: null # a separate tree of label files, or one .mlf or .ctm file
label_folder: null # where several folders label the same audio, the name of those to read
encoding: utf-8 # of text files without a byte-order mark, such as latin-1
tier: null # the tier of phones: its name, its number, or a list of them to try in turn
label_rate: null # the rate of the samples that .phn files count, if the audio was resampled
channel: null # 1, 2, ..., tiers or mix
speaker_level: null # which level of nested folders is the speaker, from 1
speaker_pattern: null # a regular expression that finds the speaker in a file's name
lexicon: null # for task=align: a file, english, espeak:LANG, letters, phones, or a list

map: null # stress, positions, triphones, lower, timit48, timit39, {a:b}, a file, or a list of them
score_map: null # merges classes when scoring only
keep: null
drop: null
unknown: ["?", "*", "<unk>"] # placeholders, which are no class

folds: null # cross-validate, even if the corpus has a split
split_by: null # a metadata column, with the values to train or test on
train: null
test: null
validation: 0.2 # the share of training speakers who set epochs and calibration
within_speaker: false

narrow_band: false # lets a saved model label audio that lacks over a third of its band
same_speakers: null # for evaluate: are another corpus's speakers those of the same names in training?

protocol: null
dialects: null # TIMIT's regions, such as [dr1]
