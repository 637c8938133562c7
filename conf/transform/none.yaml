name: none # standardisation alone
