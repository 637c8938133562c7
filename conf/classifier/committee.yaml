name: committee
members: # each inherits the stages that it does not set; null removes one
  first: {}
  second: {features: lpcc}
