"""Writes header.txt: where XLA's C headers put each function of the PJRT API, and each field of its arguments.

    python record_header.py INCLUDE

INCLUDE holds xla/pjrt/c, as the `include` folder of TensorFlow's wheel does. It needs a C++ compiler.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HEADERS = ["pjrt_c_api.h", "pjrt_c_api_layouts_extension.h", "pjrt_c_api_shardings_extension.h"]
TABLES = ["PJRT_Api", "PJRT_Layouts_Extension", "PJRT_Shardings_Extension"]
INCLUDES = "".join(f'#include "xla/pjrt/c/{header}"\n' for header in HEADERS) + "#include <stdio.h>\n"


def members(source, struct):
    body = re.search(rf"struct {struct} \{{(.*?)\}}", source, re.DOTALL)[1]
    declarations = [each.strip() for each in body.split(";")[:-1]]
    return [(re.search(r"\(\*(\w+)\)", each) or re.search(r"(\w+)$", each))[1] for each in declarations]


def main():
    compiler = ["c++", "-I", sys.argv[1], "-x", "c++", "-"]
    source = subprocess.run([*compiler, "-E", "-P"], input=INCLUDES, capture_output=True, text=True, check=True).stdout
    prints = ['printf("extensions %d %d\\n", PJRT_Extension_Type_Layouts, PJRT_Extension_Type_Shardings);']
    for function in (name for table in TABLES for name in members(source, table) if name.startswith("PJRT_")):
        prints.append(f'printf("{function.removeprefix("PJRT_")}");')
        for field in members(source, f"{function}_Args")[2:]:
            prints.append(f'printf(" {field}=%zu", offsetof({function}_Args, {field}));')
        prints.append('printf("\\n");')
    with tempfile.TemporaryDirectory() as folder:
        program = f"{INCLUDES}int main() {{ {' '.join(prints)} }}"
        subprocess.run([*compiler, "-o", f"{folder}/offsets"], input=program, text=True, check=True)
        Path(__file__).with_name("header.txt").write_bytes(subprocess.check_output([f"{folder}/offsets"]))


if __name__ == "__main__":
    main()
