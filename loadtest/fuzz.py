"""Runs Schemathesis over the OpenAPI spec of a throwaway service.

python -m loadtest.fuzz [--examples 100] [--model SPEC]
"""

import argparse
import subprocess
import sys
import tempfile

from driftrec.logfile import generate_log
from loadtest.processes import Bench

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"  # a score that is not finite would be null, and fail this
)


def fuzz(service, *flags):
    service.post("/events", generate_log(2000, 50, 100).events())
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"]
    command += ["--checks", CHECKS, "--seed", "1", "--generation-database", "none", *flags]
    command += ["--request-timeout", "240"]  # the first replay of a model compiles it
    return subprocess.run(command, cwd=service.folder, capture_output=True, text=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", default="100")
    parser.add_argument("--model")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
        service = bench.service(*(["--model", flags.model] if flags.model else [])).start()
        for choice, examples in ("--exclude-path", flags.examples), ("--include-path", "10"):
            result = fuzz(service, choice, "/replay", "--max-examples", examples)  # a process each
            print(result.stdout, result.stderr, flush=True)
            if result.returncode:
                sys.exit(result.returncode)


if __name__ == "__main__":
    main()
