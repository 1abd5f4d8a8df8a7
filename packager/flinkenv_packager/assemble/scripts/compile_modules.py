"""Compiles the [source, name] pairs in the JSON file argv[1] to files 0, 1, ... in argv[2].

errors.json there has the error of each that does not compile, by its name.
"""

import importlib.util
import json
import marshal
import sys
import types

CHECKED_HASH = (0b11).to_bytes(4, "little")


def varies(value: object, in_set: bool = False) -> bool:
    """Before 3.11 a set is stored in hash order, and the hash of None is its random address."""
    if isinstance(value, types.CodeType):
        return varies(value.co_consts)
    if isinstance(value, (tuple, frozenset)):
        return any(varies(item, in_set or isinstance(value, frozenset)) for item in value)
    return in_set and (value is None or value is Ellipsis)


def main() -> None:
    with open(sys.argv[1]) as listing:
        pairs = json.load(listing)
    has_sorted_sets = sys.version_info[:2] >= (3, 11)
    has_hashed_bytecode = sys.version_info[:2] >= (3, 7)
    errors = {}
    for number, (path, name) in enumerate(pairs):
        with open(path, "rb") as file:
            source = file.read()
        try:
            code = compile(source, name, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            errors[name] = f"{type(error).__name__}: {error}"
            continue
        if has_hashed_bytecode and (has_sorted_sets or not varies(code)):
            header = importlib.util.MAGIC_NUMBER + CHECKED_HASH + importlib.util.source_hash(source)
            with open(f"{sys.argv[2]}/{number}", "wb") as output:
                output.write(header + marshal.dumps(code))
    with open(f"{sys.argv[2]}/errors.json", "w") as report:
        json.dump(errors, report)


if __name__ == "__main__":
    main()
