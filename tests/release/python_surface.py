"""What a Python program relies on. Run as a script, it prints that of the importable package."""

import importlib
import inspect
import json
import re

MODULES = ["cellkeep", "cellkeep.autogen"]
LITERAL = re.compile(r"Literal\[(.*?)\]")


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("cellkeep")


def type_facts(name, annotation):
    """A Literal may gain values, and a class may move between modules."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    for values in LITERAL.findall(text):
        for value in values.split(", "):
            yield f"{name} may be {value}", True
    yield f"{name} type", re.sub(r"(\w+\.)+(?=\w)", "", LITERAL.sub("Literal", text))


def signature_facts(name, function):
    signature = inspect.signature(function)
    required = []
    for position, each in enumerate(signature.parameters.values()):
        place = f" {position}" if each.kind <= each.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}({each.name})", each.kind.description + place
        if each.default is not each.empty:
            yield f"{name}({each.name}) default", re.sub(" at 0x.*", "", repr(each.default))
        elif each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            required.append(each.name)
        if each.annotation is not each.empty:
            yield from type_facts(f"{name}({each.name})", each.annotation)
    yield f"{name} requires", required
    yield f"{name} is async", inspect.iscoroutinefunction(function)
    if signature.return_annotation is not signature.empty:
        yield from type_facts(f"{name} return", signature.return_annotation)
        returned = function.__globals__.get(
            signature.return_annotation, signature.return_annotation
        )
        for base in getattr(returned, "__orig_bases__", ()):
            yield f"{name} return type is also {inspect.formatannotation(base)}", True


def class_facts(name, kind):
    for base in kind.__mro__[1:]:
        if not is_ours(base) or base.__name__ in importlib.import_module("cellkeep").__all__:
            yield f"{name} is a {base.__name__}", True
    # Members of other packages' classes change with those packages.
    for owner in filter(is_ours, reversed(kind.__mro__)):
        for field, annotation in inspect.get_annotations(owner).items():
            if not field.startswith("_"):
                yield from type_facts(f"{name}.{field}", annotation)
        for member in vars(owner):
            value = getattr(kind, member, None)
            is_function = inspect.isroutine(value) and is_ours(value)
            if member.startswith("_") and not (member.endswith("__") and is_function):
                continue
            yield f"{name}.{member}", True
            if is_function:
                yield from signature_facts(f"{name}.{member}", value)
            elif isinstance(value, property):
                yield from signature_facts(f"{name}.{member} getter", value.fget)


def facts():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value, full_name = getattr(module, name), f"python {module.__name__}.{name}"
            yield full_name, True
            if inspect.isclass(value):
                yield from class_facts(full_name, value)
            else:
                yield from signature_facts(full_name, value)


if __name__ == "__main__":
    print(json.dumps(dict(facts())))
