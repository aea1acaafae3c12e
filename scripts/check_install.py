"""Installs the last commit as a wheel and from its git URL, each into a clean environment, and uses it there.

    python scripts/check_install.py

The wheel runs the demo with no extras. The git install runs the demo, then serves a study with the `study` extra.
"""

import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from urllib.request import urlopen

CHECKOUT = Path(__file__).resolve().parents[1]


def run(folder, *command):
    print("$", *command, flush=True)
    subprocess.run(command, cwd=folder, check=True)


def install(folder, requirement):
    """The `regard` command of a new environment in `folder`."""
    venv.create(folder / "env", with_pip=True)
    run(folder, folder / "env/bin/pip", "install", "--quiet", requirement)
    return folder / "env/bin/regard"


def check_demo(folder, regard):
    run(folder, regard, "demo")
    if "gradcam" not in (folder / "regard-demo/report.html").read_text(encoding="utf-8"):
        sys.exit("The demo's report ranks no gradcam.")


def check_server(folder, regard):
    for words in (
        "data shapes shapes --per-class 25 --size 64",
        "train shapes --model test_resnet --no-pretrained --size 64 --epochs 1 -o model",
        "study init model shapes --template attention --count 12 -o study",
        "study check study -o bundle",
    ):
        run(folder, regard, *words.split())
    command = [regard, "study", "serve", "bundle", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://127.0.0.1:\d+/", line)))
            linked = re.findall(r'(?:src|href)="([^":]+)"', urlopen(address).read().decode())
            sizes = {name: len(urlopen(address + name).read()) for name in linked}
        finally:
            server.terminate()
    print("Served:", sizes)
    if not sizes or not all(sizes.values()):
        sys.exit("The study's page lacks its scripts or styles.")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(folder, "git", "clone", "--quiet", CHECKOUT, "clone")  # a build in the checkout could reuse stale files
        run(folder, sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "./clone")
        check_demo(folder, install(folder, next(folder.glob("regard-*.whl"))))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        regard = install(folder, f"regard[study] @ git+file://localhost{CHECKOUT}")
        check_demo(folder, regard)
        check_server(folder, regard)
    print("Both installs work.")


if __name__ == "__main__":
    main()
