"""The linker names that each face's Fortran library exports, and the C function behind each."""

from collections.abc import Callable

from constants import HANDLES
from fortran_arguments import Routine
from fortran_entries import entry_of
from fortran_modules import f08_name

Names = dict[str, str]

OWNERS = ("comm", "type", "win")
CALLBACKS = {
    **{f"mpi_{owner}_{name}_fn": f"fortran_{name}"
       for owner in OWNERS for name in ("dup", "null_copy", "null_delete")},
    "mpi_dup_fn": "fortran_narrow_dup", "mpi_null_copy_fn": "fortran_null_copy",
    "mpi_null_delete_fn": "fortran_null_delete",
    "mpi_conversion_fn_null": "fortran_null_conversion",
    "mpi_conversion_fn_null_c": "fortran_null_conversion",
}


def plain_names(routines: list[Routine]) -> Names:
    """Those of mpif.h and the module mpi, before a compiler has had its way with them."""
    names = {each.name.lower() + suffix: each.entry for each in routines if not each.is_large
             for suffix in ("", "_cptr")[:1 + bool(each.find("baseptr"))]}
    return names | CALLBACKS


def profiled(names: Names) -> Names:
    return names | {f"p{name}": entry for name, entry in names.items()}


def underscored(names: Names) -> Names:
    return {f"{name}_": entry for name, entry in names.items()}


def every_spelling(names: Names) -> Names:
    return {spelling: entry for name, entry in names.items()
            for spelling in (name, f"{name}_", f"{name}__", name.upper())}


def in_module(module: str, names: Names) -> Names:
    """As gfortran names a module's procedures."""
    return {f"__{module}_MOD_{name}": entry for name, entry in names.items()}


def comparisons(equal: str, differ: str) -> Names:
    return {pattern.format(handle): entry for handle in HANDLES
            for pattern, entry in ((equal, "fortran_equal"), (differ, "fortran_differ"))}


def sizes(prefix: str, by_type: dict[str, int], suffixes: tuple[str, ...] = ("",)) -> Names:
    return {f"{prefix}{name}{suffix}": f"fortran_sizeof_{size}"
            for name, size in by_type.items() for suffix in suffixes}


SIZED_TYPES = {"character": 1, "logical": 4, **{f"int{8 * n}": n for n in (1, 2, 4, 8)},
               **{f"real{8 * n}": n for n in (4, 8, 16)},
               **{f"complex{8 * n}": 2 * n for n in (4, 8, 16)}}


def f08_names(routines: list[Routine]) -> Names:
    return {f08_name(each).lower(): entry_of(each, True) for each in routines if each.in_f08}


def standard(routines: list[Routine]) -> Names:
    names = plain_names(routines) | f08_names(routines) | {"mpi_sizeof_any": "fortran_sizeof"}
    return underscored(profiled(names) | comparisons("skiff_{}_equal", "skiff_{}_differ"))


def mpich(routines: list[Routine]) -> Names:
    """Release 4.0 says "large" for "c", and numbers fewer of its types."""
    f08 = f08_names(routines)
    f08 |= {name.replace("_c_f08", "_f08") + "_large": entry
            for name, entry in f08.items() if "_c_f08" in name}
    f08 |= {name.replace("mpi", "pmpir", 1): entry for name, entry in f08.items()}
    types = profiled({f"mpi_status_{way}": "fortran_status_f2f08"
                      for way in ("f2f08", "f082f", "c2f08", "f082c")})
    for form in ("", "f08_", "f_"):
        other = {"": "", "f08_": "_f", "f_": "_f08"}[form]
        types |= comparisons(f"mpi_{{}}_{form}eq{other}", f"mpi_{{}}_{form}neq{other}")
    types |= sizes("mpi_sizeof_", {"x" * name[-1].isdigit() + name: size
                                   for name, size in SIZED_TYPES.items()})
    old_types = {"ch": 1, "cx": 8, "d": 8, "i": 4, "l": 4, "r": 4, "ch1": 1, "cx8": 8, "cx16": 16,
                 "i1": 1, "i2": 2, "i4": 4, "i8": 8, "l4": 4, "r4": 4, "r8": 8}
    return (every_spelling(profiled(plain_names(routines))) | underscored(f08)
            | in_module("mpi_f08_callbacks", CALLBACKS) | in_module("mpi_f08_types", types)
            | in_module("mpi_constants", comparisons("{}eq", "{}neq"))
            | in_module("mpi_sizeofs", sizes("mpi_sizeof_", old_types, ("", "v")))
            | {"mpirinitf_": "fortran_f_sync_reg"})


def openmpi(routines: list[Routine]) -> Names:
    """Its mpi_f08 passes addresses, and has no large counts. Release 5.0 renamed a module, and
    until then the persistent collectives were extensions."""
    small = [each for each in routines if not each.is_large]
    f08 = {f"{each.name.lower()}_f08": entry_of(each, False) for each in small if each.in_f08}
    plain = plain_names(routines)
    for name in (each.name.lower() for each in small
                 if each.name.endswith("_init") and each.find("info") and each.find("comm")
                 and not each.find("partitions")):
        extension = name.replace("mpi", "mpix", 1)
        plain[extension] = f08[f"{extension}_f08"] = plain[name]
    ranks = ("_scalar", *(f"_r{rank}" for rank in range(1, 16)))
    operators = comparisons("ompi_{}_op_eq", "ompi_{}_op_ne")
    return (every_spelling(profiled(plain))
            | underscored(profiled(f08 | sizes("mpi_sizeof_", SIZED_TYPES, ranks)))
            | {f"o{each.name.lower()}_f": each.entry for each in small}
            | in_module("mpi_f08_callbacks", CALLBACKS)
            | in_module("mpi_f08_types", operators) | in_module("mpi_types", operators))


NAMES: dict[str, Callable[[list[Routine]], Names]] = {
    "standard": standard, "mpich": mpich, "openmpi": openmpi}
