import sys
from pathlib import Path

from constants import definitions, read_constants

api = Path(__file__).parent.parent
text = (api / "mpi.h.in").read_text().replace("@FUNCTIONS@", "")
text = text.replace("@CONSTANTS@", definitions(read_constants(api / "table/constants.txt")))
for name, body in (("include/mpi.h", text), ("gen/bodies.h", ""), ("gen/mpich_constants.h", ""),
                   ("gen/standard.c", "#include <mpi.h>\n"), ("gen/mpich.c", "#include <mpi.h>\n")):
    out = Path(sys.argv[1]) / name
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(body)
