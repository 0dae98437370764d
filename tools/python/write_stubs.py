"""Writes npusim/_core.pyi from the built extension. With --check, only says whether it is current.

pybind11's signatures name one type for each parameter, although it converts others. So parameters
are widened here to what the extension really takes.
"""

import ast
import re
import subprocess
import sys
import tempfile
from pathlib import Path

STUB = Path(__file__).with_name("npusim") / "_core.pyi"
HEADER = '"""The types of the extension. `tools/dev stubs` writes this file."""\n\n'
WIDER = {
    r"numpy\.typing\.NDArray\[typing\.Any\]": "typing.Any",
    r"\blist\[": "typing.Sequence[",
    r"^str\b": "str | bytes",
    r"Sequence\[str\]": "Sequence[str | bytes]",
    r", None\]$": ", object]",
}


class Widener(ast.NodeTransformer):
    def visit_arg(self, node: ast.arg) -> ast.arg:
        text = ast.unparse(node.annotation) if node.annotation else "typing.Any"
        for narrow, wide in WIDER.items():
            text = re.sub(narrow, wide, text)
        if node.arg != "self":
            node.annotation = ast.parse(text, mode="eval").body
        return node


def generate() -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pybind11_stubgen", "npusim._core", "-o", folder]
        subprocess.run([*command, "--exit-code"], check=True)
        text = Path(folder, "npusim/_core.pyi").read_text()
    # Python's own containers come without the types of their items.
    text = re.sub(r"(: |-> )(dict|tuple|list|typing\.Callable)(?=[:,)\n])", r"\1typing.Any", text)
    text = re.sub(r"\bint\[\d+\]", "int", text)  # The length of a fixed array.
    tree = Widener().visit(ast.parse(text))
    tree.body = [node for node in tree.body if "__all__" not in ast.unparse(node)[:8]]
    return HEADER + re.sub(r":\n +\.\.\.", ": ...", ast.unparse(tree)).replace("\n\n", "\n") + "\n"


if __name__ == "__main__":
    if "--check" not in sys.argv:
        STUB.write_text(generate())
    elif STUB.read_text() != generate():
        sys.exit(f"{STUB} is out of date; run tools/dev stubs")
