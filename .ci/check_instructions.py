"""Fails if a binary has AVX instructions in a function that an older CPU may run.

That happens when a shared inline function is compiled while a wider target is on, and the linker keeps that copy.
"""

import platform
import re
import subprocess
import sys

FUNCTION = re.compile(r"[0-9a-f]+ <(.*)>:$")
# In 64-bit code these first bytes, after any segment or address-size prefix, are always VEX and EVEX.
WIDE = re.compile(r"\s+[0-9a-f]+:\t(?:(?:2e|3e|26|36|64|65|67) )*(c4|c5|62) ")
ALLOWED = {"c4": ("avx2", "avx512"), "c5": ("avx2", "avx512"), "62": ("avx512",)}


def wide_functions(path: str) -> set[tuple[str, str]]:
    """Each function that has a wide instruction, with that instruction's first byte."""
    command = ["objdump", "--disassemble", "--demangle", "--insn-width=15", path]
    found, function = set(), ""
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines():
        if header := FUNCTION.match(line):
            function = header[1]
        elif wide := WIDE.match(line):
            found.add((function, wide[1]))
    return found


def main(path: str) -> None:
    found = wide_functions(path)
    if strays := {name for name, byte in found if not any(f"covary::{own}::" in name for own in ALLOWED[byte])}:
        sys.exit("Wide instructions outside their kernel namespace:\n" + "\n".join(sorted(strays)))
    if not {"c5", "62"} <= {byte for _, byte in found}:
        sys.exit(f"{path} seems to have no AVX2 or no AVX-512 kernels, so nothing was checked.")
    print(f"AVX lies in {len({name for name, _ in found})} functions, each in its own kernel namespace.")


if __name__ == "__main__" and platform.machine() == "x86_64":
    main(sys.argv[1])
