"""Runs Verilator's lint, with every warning on, on each SystemVerilog file."""

import subprocess
import sys


def main() -> int:
    files = subprocess.check_output(["git", "ls-files", "*.sv"], text=True).splitlines()
    lint = ["verilator", "--lint-only", "-Wall", "--assert", "--timing", "-y", "sim/rtl/hdl"]
    statuses = [subprocess.call([*lint, file]) for file in files]
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
