"""Makes stand-ins for the base images from Debian's packages, where no registry can be reached.

python -m loadtest.containers.stand_ins [--remove]

It needs root and mmdebstrap. A tag that the engine already has is left alone. Docker uses a
stand-in wherever its tag is named, so remove them once you can pull. The Python one holds this
machine's certificates and pip settings: do not push it, or an image that is built on it.
"""

import argparse
import ast
import json
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

_LABEL = "driftrec.stand-in"
_SUITE = "bookworm"  # it has Python 3.11 and Redis 7
_PIP_SETTINGS = {"index-url", "extra-index-url", "trusted-host", "proxy", "default-timeout"}

# As in the official image, Redis runs as its own user and answers other containers.
_REDIS_ENTRYPOINT = """#!/bin/sh
[ "$1" = redis-server ] || exec "$@"
set -- "$@" --protected-mode no
[ "$(id -u)" = 0 ] || exec "$@"
chown -R redis .
exec setpriv --reuid redis --regid redis --clear-groups "$@"
"""


@dataclass
class Recipe:
    packages: str
    setup: str  # a shell command, run inside the image
    instructions: list[str]


RECIPES = {
    "python:3.11-slim": Recipe(
        "python3-venv,ca-certificates,netbase,passwd,tzdata,libstdc++6",
        "python3 -m venv /usr/local",
        ["ENV LANG=C.UTF-8", 'CMD ["python3"]'],
    ),
    "redis:7-alpine": Recipe(
        "redis-server",
        f"install -d -o redis /data && cat > /entrypoint <<'END' && chmod +x /entrypoint\n"
        f"{_REDIS_ENTRYPOINT}END",
        ["VOLUME /data", "WORKDIR /data", 'ENTRYPOINT ["/entrypoint"]', 'CMD ["redis-server"]'],
    ),
    "nginx:stable-alpine": Recipe(
        "nginx",
        "rm /etc/nginx/sites-enabled/default && ln -sf /dev/stdout /var/log/nginx/access.log"
        " && ln -sf /dev/stderr /var/log/nginx/error.log",
        ["STOPSIGNAL SIGQUIT", 'CMD ["nginx", "-g", "daemon off;"]'],
    ),
}


def kind_of(tag):
    """Whether the engine's image is "missing", "real" or a "stand-in". Fails with no engine."""
    if not subprocess.check_output(["docker", "image", "ls", "--quiet", tag]):
        return "missing"
    (image,) = json.loads(subprocess.check_output(["docker", "image", "inspect", tag]))
    return "stand-in" if _LABEL in (image["Config"].get("Labels") or {}) else "real"


def _debian_mirror():
    """The one that this machine's apt uses. mmdebstrap follows the proxy variables itself."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", f"Codename: {_SUITE}"]
    return subprocess.check_output([*query, "Origin: Debian"], text=True).split()[:1]


def _lend_package_settings(root):
    """Lets pip in the image reach the index that pip on this machine reaches."""
    listing = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    proxy = os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy")
    found = {"proxy": proxy, "cert": ssl.get_default_verify_paths().cafile}
    for line in sorted(listing.splitlines(), key=lambda line: line.startswith(":env:")):
        name, _, value = line.partition("=")
        found[name.rpartition(".")[2]] = " ".join(ast.literal_eval(value).split())
    settings = {name: found[name] for name in _PIP_SETTINGS if found.get(name)}
    if found["cert"]:
        settings["cert"] = "/etc/pip-certificates.pem"
        shutil.copyfile(found["cert"], root / "etc/pip-certificates.pem")
    lines = [f"{name} = {value}\n" for name, value in settings.items()]
    (root / "etc/pip.conf").write_text("".join(["[global]\n", *lines]))


def make(tag):
    recipe = RECIPES[tag]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # apt downloads as a user of its own
        root, context = Path(folder, "root"), Path(folder, "context")
        context.mkdir()
        options = ["--quiet", "--variant=essential", f"--include={recipe.packages}"]
        subprocess.run(["mmdebstrap", *options, _SUITE, root, *_debian_mirror()], check=True)
        subprocess.run(["chroot", root, "sh", "-ec", recipe.setup], check=True)
        if tag.startswith("python:"):
            _lend_package_settings(root)
        archive = context / "root.tar"
        subprocess.run(["tar", "--numeric-owner", "-cf", archive, "-C", root, "."], check=True)
        lines = ["FROM scratch", "ADD root.tar /", f"LABEL {_LABEL}=1", *recipe.instructions]
        (context / "Dockerfile").write_text("\n".join(lines))
        subprocess.run(["docker", "build", "--quiet", "--tag", tag, context], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--remove", action="store_true", help="remove stand-ins, and nothing else")
    remove = parser.parse_args().remove
    for tag in RECIPES:
        kind = kind_of(tag)
        if remove and kind == "stand-in":
            subprocess.run(["docker", "image", "rm", tag], check=True)
        elif not remove and kind == "missing":
            if os.geteuid() or not shutil.which("mmdebstrap"):
                parser.error("making an image needs root, and Debian's package mmdebstrap")
            make(tag)
        print(f"{tag}: {kind_of(tag)}", flush=True)


if __name__ == "__main__":
    main()
