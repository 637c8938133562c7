"""The same as `phonetorch train`."""

import sys

from phonetorch.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]], own_process=True)
