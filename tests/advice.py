"""Following the advice in a message, as a user at a shell would."""

import re
import shlex

import pytest

from phonetorch import InputError, read_corpus
from phonetorch.experiment.overrides import typed_settings

SETTING = re.compile(r"data\.\w+=(?:'[^']*'|\S*[^\s.,])")


def advised(message):
    """Each setting that the message spells out, as keyword arguments."""
    return [typed_settings(shlex.split(text)) for text in SETTING.findall(str(message))]


def following_advice(root, cause, choice=0, **options):
    """The corpus, read with the setting that its refusal for this cause advises."""
    with pytest.raises(InputError, match=cause) as error:
        read_corpus(root, **options)
    return read_corpus(root, **options | advised(error.value)[choice])
