"""The scripts, in a copy of the checkout, with stand-ins for the programs that they call."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import servers

ROOT = Path(__file__).parents[2]
CPU_TORCH = "--index-url https://download.pytorch.org/whl/cpu --no-deps torch"
PIP = """
echo "$*" >>calls
case $1 in
  config) echo "$PIP_CONFIG" ;;
  list) echo "$INSTALLED" ;;
  index) exit "${UNREACHABLE:-0}" ;;
  install) case "$*" in *--no-deps*) exit "${NO_WHEEL:-0}" ;; esac; echo Downloading ;;
esac
"""
PYTHON = """
case $2 in
  *libcuda*) [ -n "$DRIVER" ] ;;
  *) echo "$2" >imports ;;
esac
"""


def write_program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def run(tmp_path):
    for folder in ("scripts", ".ci"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for file in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / file, tmp_path)
    programs = tmp_path / ".venv" / "bin"
    write_program(programs / "pip", PIP)
    write_program(programs / "python", PYTHON)
    write_program(programs / "uname", 'echo "${SYSTEM:-Linux}"')
    for name in ("python3", "ruff", "mypy", "lint-imports"):
        write_program(programs / name, "")

    def run(script, **environment):
        environment["PATH"] = f"{programs}{os.pathsep}{os.defpath}"
        return subprocess.run(tmp_path / script, env=environment, capture_output=True, text=True)

    return run


def pip_calls(tmp_path, command):
    calls = (tmp_path / "calls").read_text().splitlines()
    return [call for call in calls if call.startswith(command)]


@pytest.mark.parametrize(
    "machine", [{}, {"INSTALLED": "torch==2.0.0"}, {"PIP_CONFIG": "global.extra-index-url='x'"}]
)
def test_with_no_driver_the_cpu_build_comes_first_and_progress_is_shown(run, tmp_path, machine):
    done = run("scripts/setup", **machine)
    torch, everything = pip_calls(tmp_path, "install")
    assert torch.endswith(CPU_TORCH)
    assert everything.endswith("--editable .")
    assert "--quiet" not in torch + everything
    assert (done.returncode, done.stdout, "Downloading" in done.stderr) == (0, "", True)

    run("scripts/setup", **machine)
    assert len(pip_calls(tmp_path, "install")) == 2


@pytest.mark.parametrize(
    "machine",
    [
        {"DRIVER": "yes"},
        {"SYSTEM": "Darwin"},
        {"INSTALLED": (ROOT / "constraints.txt").read_text().split()[-1] + "+cpu"},
        {"PIP_CONFIG": "global.index-url='x'"},
        {"PIP_CONFIG": ":env:.find-links='wheels'"},
    ],
)
def test_pytorchs_index_is_not_asked_where_it_is_not_needed(run, tmp_path, machine):
    assert run("scripts/setup", **machine).returncode == 0
    assert "pytorch.org" not in (tmp_path / "calls").read_text()
    assert len(pip_calls(tmp_path, "install")) == 1


@pytest.mark.parametrize("failure", ["UNREACHABLE", "NO_WHEEL"])
def test_without_that_index_setup_says_so_and_goes_on(run, tmp_path, failure):
    done = run("scripts/setup", **{failure: "1"})
    assert (done.returncode, "GB of CUDA" in done.stderr) == (0, True)
    assert pip_calls(tmp_path, "index")[0].endswith("--timeout 5 --retries 0")
    assert pip_calls(tmp_path, "install")[-1].endswith("--editable .")


def test_setup_leaves_no_kernel_to_compile(run, tmp_path):
    run("scripts/setup")
    program = (tmp_path / "imports").read_text() + "import sys; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    with_kernels = [
        ".".join(path.relative_to(ROOT / top).with_suffix("").parts)
        for top in ("service", "training")
        for path in (ROOT / top).rglob("*.py")
        if "\n@kernel" in path.read_text()
    ]
    assert with_kernels
    assert set(with_kernels) <= set(imported)


def test_ci_cannot_pass_without_the_servers(run, tmp_path, monkeypatch):
    write_program(tmp_path / "scripts" / "test", 'echo "$NEXTPICK_TEST_REQUIRE_SERVERS"')
    write_program(tmp_path / "scripts" / "install-test-servers", "exit 1")
    assert run(".ci/run").returncode == 1

    write_program(tmp_path / "scripts" / "install-test-servers", "")
    monkeypatch.setenv("NEXTPICK_TEST_REQUIRE_SERVERS", run(".ci/run").stdout.strip())
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as stopped:
        servers.program("a-server-that-nobody-has")
    assert stopped.type is pytest.fail.Exception
