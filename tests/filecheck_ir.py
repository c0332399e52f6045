"""FileCheck for IR."""

import subprocess
import sys
import tempfile


def filecheck(ir, checks):
    with tempfile.NamedTemporaryFile("w", suffix=".check") as file:
        file.write(checks)
        file.flush()
        command = [sys.executable, "-c", "from filecheck.main import main; exit(main())", file.name]
        result = subprocess.run(command, input=str(ir), text=True, capture_output=True)
    assert result.returncode == 0, f"{result.stdout}{result.stderr}\n{ir}"
