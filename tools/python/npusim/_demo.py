"""The built-in demo, as `npusim demo` runs it."""

from . import _core
from ._files import StrPath, path_text
from ._model import Result, result_of


def demo(digit: int = 3, *, output_dir: StrPath | None = None) -> Result:
    """Classifies an image of a handwritten digit on the NPU, and prints what `npusim demo` does.

    Args:
        output_dir: Keeps the model, the image, the expected scores and the profile there.
    """
    result, summary = _core.demo(digit, path_text(output_dir))
    print(summary, end="")
    return result_of(result)
