"""The same as `phonetorch evaluate`."""

import sys

from phonetorch.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]], own_process=True)
