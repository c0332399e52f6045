"""The layers' maths, as functions."""

import typing as _typing

from pi._base import errors as _errors
from pi.nn._functional.activation import *
from pi.nn._functional.attention import *
from pi.nn._functional.convolution import *
from pi.nn._functional.distance import *
from pi.nn._functional.dropout import *
from pi.nn._functional.embedding import *
from pi.nn._functional.fold import *
from pi.nn._functional.linear import *
from pi.nn._functional.loss import *
from pi.nn._functional.normalization import *
from pi.nn._functional.padding import *
from pi.nn._functional.pooling import *
from pi.nn._functional.sampling import *
from pi.nn._functional.softmax import *

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.NoReturn:
        raise _errors.MissingNameError("module 'pi.nn.functional'", name, globals())
