"""deploy/kubernetes.yaml against its schema, and its container under Docker."""

import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from loadtest.containers.compose import ROOT, Compose
from loadtest.workload import Writers

_MANIFEST = ROOT / "deploy/kubernetes.yaml"
_VERSIONS = "1.25", "1.37"


def schema(folder):
    places = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    if not (validator := shutil.which("kubernetes-validate", path=places)):
        raise SystemExit("kubernetes-validate is missing: install the `bench` extra")

    def validate(version, path):
        command = [validator, "--strict", "--kubernetes-version", version, path]
        return subprocess.run(command, capture_output=True, text=True)

    text, misspelt = _MANIFEST.read_text(), folder / "misspelt.yaml"
    misspelt.write_text(text.replace("readOnlyRootFilesystem", "readOnlyRoot"))
    resources = len(list(yaml.safe_load_all(text)))
    for version in _VERSIONS:
        done = validate(version, _MANIFEST)
        # A kind that it has no schema for is only a warning, so the passes are counted.
        passed = done.stdout.count("passed for resource")
        assert (done.returncode, passed) == (0, resources), done.stdout + done.stderr
        assert validate(version, misspelt).returncode, "the validator passes a misspelt field"
    return f"{resources} resources are valid for Kubernetes {' and '.join(_VERSIONS)}"


def pod(folder):
    """With the manifest's user, mounts, memory, probes and hook."""
    spec = next(yaml.safe_load_all(_MANIFEST.read_text()))["spec"]["template"]["spec"]
    (container,), user, key = spec["containers"], spec["securityContext"], secrets.token_hex(16)
    override = {
        "command": ["serve"],
        "user": f"{user['runAsUser']}:{user['runAsGroup']}",
        "read_only": container["securityContext"]["readOnlyRootFilesystem"],
        "cap_drop": container["securityContext"]["capabilities"]["drop"],
        "security_opt": ["no-new-privileges"],
        "mem_limit": container["resources"]["limits"]["memory"].removesuffix("i"),
        "volumes": [
            {"type": "tmpfs", "target": mount["mountPath"]} for mount in container["volumeMounts"]
        ],
    }
    given = {"DRIFTREC_ADMIN_KEY": key}
    with Compose(folder, settings=given, overrides={"driftrec": override}) as compose:
        compose.up("driftrec")
        (port,) = (port["containerPort"] for port in container["ports"])
        admin, kubelet = compose.api(port=port, key=key), compose.api(port=port)
        host = {"Host": f"{compose.address('driftrec')}:{port}"}
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            kubelet.call("GET", container[probe]["httpGet"]["path"], headers=host)
        with Writers([admin]) as writers:
            writers.wait_for(100)
        writers.check(admin)
        admin.call("POST", "/replay", content=admin.http.get("/export").content)
        compose.run("exec", "driftrec", *container["lifecycle"]["preStop"]["exec"]["command"])
    return "the probes answer to the pod's address with no key; writes, a replay and the hook work"
