"""No front end, for a model of the user's own measurements alone."""

from typing import ClassVar

from phonetorch.core.errors import InputError
from phonetorch.features.base import FrontEnd


class NoFeatures(FrontEnd):
    """Only the `columns` reach the model."""

    listens: ClassVar[bool] = False

    def setup(self) -> None:
        if not self.columns:
            raise InputError("features=none needs your own: features.columns=[f1,duration].")

    @property
    def step(self) -> int:
        raise InputError("features=none has no frames. Choose a front end, such as mfcc.")
