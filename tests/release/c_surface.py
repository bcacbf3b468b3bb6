"""What a C program relies on: symbols, prototypes and constants."""

import re
import subprocess


def symbols(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
    for line in listing.split():
        name, _, version = line.partition("@")
        yield f"symbol {name}", version.lstrip("@")


def without_names(parameters):
    return ", ".join(re.sub(r"(?<=[ *])\w+$", "", each).strip() for each in parameters.split(", "))


def prototypes(code):
    for statement in " ".join(code.split()).split(";"):
        if found := re.search(r"([\w *]+?)\(?\*?(cellkeep_\w+)\)?\((.*)\)$", statement):
            returned, name, parameters = found.groups()
            yield f"function {name}", f"{returned.strip()} ({without_names(parameters)})"


def constants(header, code, scratch):
    """Their values are the compiler's."""
    names = re.findall(r"#define (CELLKEEP_\w+) +\S", header.read_text())
    for body in re.findall(r"enum cellkeep_\w+ {(.*?)}", code, re.DOTALL):
        names += re.findall(r"(CELLKEEP_\w+)[^,]*", body)
    prints = "".join(f'printf("%lld\\n", (long long){name});' for name in names)
    source = f'#include "{header}"\n#include <stdio.h>\nint main(void) {{ {prints} }}'
    program = scratch / "constants"
    subprocess.run(["cc", "-xc", "-o", program, "-"], input=source, text=True, check=True)
    for name, value in zip(names, subprocess.check_output([program]).split(), strict=True):
        yield f"constant {name}", int(value)


def header_facts(header, scratch):
    code = re.sub(r"/\*.*?\*/|^#[^\n]*", "", header.read_text(), flags=re.DOTALL | re.MULTILINE)
    yield from prototypes(code)
    yield from constants(header, code, scratch)
