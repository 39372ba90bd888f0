"""Each package installs outside the checkout, and then runs the examples in its README and in the guide."""

import json
import os
import re
import shutil
import sys
import sysconfig

import pytest

from support import PATIENCE, ROOT, run

NPM = ["npm", "--prefer-offline", "--no-audit", "--no-fund"]


@pytest.fixture
def repository(tmp_path):
    """A git repository of the packages' files as they are now, with nothing that is built."""
    folder = tmp_path / "repository"
    wanted = [".gitignore", "package.json", "clients/python", "clients/typescript"]
    for name in run("git", "ls-files", "-co", "--exclude-standard", *wanted, cwd=ROOT).splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Add the packages"]):
        run(*git, *command, cwd=folder)
    return folder


def save_example(package, folder):
    """Saves the files of the README and the guide, and gives what the README says that its own print."""
    pages = (ROOT / "clients" / package / "README.md").read_text() + (ROOT / "docs/clients.md").read_text()
    for name, text in re.findall(r"```\w+ (\S+)\n(.*?)```", pages, re.S):
        (folder / name).write_text(text)
    return (folder / "output").read_text()


def check_example(server, spawn, folder, program, extension, expected):
    worker = spawn(program, f"worker.{extension}")
    environment = {**os.environ, "JOBDECK_URL": server.url, "NO_COLOR": "1"}
    assert run(program, f"add.{extension}", cwd=folder, env=environment) == expected
    flow = run(program, f"flow.{extension}", cwd=folder, env=environment)
    assert flow == "completed " + expected.replace("ana@", "sales@")
    worker.terminate()
    assert worker.wait(PATIENCE) == 0


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_python(source, repository, server, spawn, tmp_path):
    requirement = f"git+{repository.as_uri()}#subdirectory=clients/python"
    if source == "wheel":
        run(
            sys.executable,
            "-m",
            "build",
            "--no-isolation",
            "--outdir",
            tmp_path,
            repository / "clients/python",
        )
        [requirement] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", requirement)
    check_example(server, spawn, tmp_path, python, "py", save_example("python", tmp_path))
    if source == "wheel":
        (tmp_path / "wrong.py").write_text(
            'import jobdeck\n\njobdeck.Client().add("q", retry_max="5")  # type: ignore[arg-type]\n'
        )
        cache = f"--cache-dir={sysconfig.get_path('data')}/mypy-cache"
        files = ["worker.py", "add.py", "flow.py", "wrong.py"]
        run(
            sys.executable,
            "-m",
            "mypy",
            "--strict",
            cache,
            "--python-executable",
            python,
            *files,
            cwd=tmp_path,
        )


@pytest.mark.parametrize("source", ["tarball", "git"])
def test_typescript(source, repository, server, spawn, tmp_path):
    tools, requirement = ROOT / "clients/typescript/node_modules", f"git+{repository.as_uri()}"
    if source == "tarball":
        (repository / "clients/typescript/node_modules").symlink_to(tools)
        run(*NPM, "pack", "--pack-destination", tmp_path, cwd=repository / "clients/typescript")
        [requirement] = tmp_path.glob("*.tgz")
    (tmp_path / "package.json").write_text("{}")
    run(*NPM, "install", requirement, cwd=tmp_path)
    expected = save_example("typescript", tmp_path)
    (tmp_path / "testing.mts").write_text('export { runHandler } from "jobdeck/testing";')
    options = ["--strict", "--module", "nodenext", "--types", "node", "--typeRoots", tools / "@types"]
    run(tools / ".bin/tsc", *options, "worker.mts", "add.mts", "flow.mts", "testing.mts", cwd=tmp_path)
    check_example(server, spawn, tmp_path, "node", "mjs", expected)


def test_the_root_package_is_the_typescript_package():
    root, own = ((ROOT / folder / "package.json").read_text() for folder in (".", "clients/typescript"))
    root, own = json.loads(root.replace("clients/typescript/", "")), json.loads(own)
    for key in ("name", "version", "engines", "files", "exports", "dependencies"):
        assert root.get(key) == own.get(key)
    assert root["devDependencies"].items() <= own["devDependencies"].items()
