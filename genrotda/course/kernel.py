"""Run cells in a new kernel, which has an empty folder and a Python environment of its own."""

import logging
import os
import secrets
import site
import sys
import sysconfig
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory, mkdtemp
from threading import Event

from ipykernel.kernelspec import make_ipkernel_cmd
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from genrotda.course.cells import Step, shortened

_SILENT = logging.Logger("grading", logging.CRITICAL)  # the remarks say what went wrong
_TOO_LONG = "it took too long"


def run(steps: list[Step], seconds: int, staging: Path, stopped: Event) -> None:
    """Note each step's failure. One that fails, hangs or kills its kernel stops no other."""
    with TemporaryDirectory(dir=staging, ignore_cleanup_errors=True) as folder:
        variables = _new_environment(Path(folder, "venv"))
        left = steps
        while any(step.check for step in left) and not stopped.is_set():
            with _kernel(seconds, mkdtemp(dir=folder), variables) as client:
                left = _until_it_dies(client, steps)


def _until_it_dies(client: NotebookClient, steps: list[Step]) -> list[Step]:
    """Return the steps that the kernel did not reach. The fatal one is cut, for the next kernel."""
    for number, step in enumerate(steps):
        try:
            if step.source.strip():
                failure = _failure(client, step)
                step.failure = failure if step.check else step.failure or failure
        except (DeadKernelError, CellTimeoutError) as error:
            step.failure = "the kernel died" if isinstance(error, DeadKernelError) else _TOO_LONG
            step.source = "" if step.check else shortened(step.source)
            return steps[number + 1 :]
    return []


def _failure(client: NotebookClient, step: Step) -> str:
    # A check passes only if it runs to its last line, and so prints this word.
    word = secrets.token_hex()
    source = f"{step.source}\nprint('{word}')" if step.check else step.source
    cell = client.execute_cell(new_code_cell(source), 0)
    # After exit(), the kernel lives a moment longer. Ask it, or a later cell would get the blame.
    question = new_code_cell("assert not get_ipython().exit_now")
    if _error(client.execute_cell(question, 0, store_history=False)):
        raise DeadKernelError
    if not step.check:
        return _error(cell)
    passed = any(word in output.get("text", "") for output in cell.outputs)
    return "" if passed else _error(cell) or "it did not reach its end"


def _error(cell: NotebookNode) -> str:
    errors = [output for output in cell.outputs if output.output_type == "error"]
    if not errors:
        return ""
    usual = {"KeyboardInterrupt": _TOO_LONG, "NotImplementedError": "not written"}
    return usual.get(errors[0].ename, f"{errors[0].ename}: {errors[0].evalue}"[:300])


@contextmanager
def _kernel(seconds: int, folder: str, variables: dict[str, str]) -> Iterator[NotebookClient]:
    client = NotebookClient(
        new_notebook(cells=[new_code_cell()]),
        kernel_name="python3",
        allow_errors=True,
        timeout=seconds,
        interrupt_on_timeout=True,
        error_on_timeout={"ename": "KeyboardInterrupt", "evalue": "", "traceback": []},
        iopub_timeout=seconds,
        raise_on_iopub_timeout=True,  # for a cell that goes on after the interrupt
        shutdown_kernel="immediate",
        log=_SILENT,
    )
    manager = client.create_kernel_manager()
    manager.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])  # not the teacher's kernels
    assert manager.kernel_spec
    manager.kernel_spec.argv = make_ipkernel_cmd(executable=variables["PIP_PYTHON"])
    with client.setup_kernel(cwd=folder, env=variables, stdout=DEVNULL, stderr=DEVNULL):
        yield client


def _new_environment(folder: Path) -> dict[str, str]:
    """It sees the teacher's packages, but pip changes only its own. Return its variables."""
    # Without system_site_packages, pip would refuse --user.
    venv.create(folder, system_site_packages=True, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": folder, "platbase": folder})
    shared = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    shared += site.getsitepackages()
    lines = [f"import site; site.addsitedir({path!a})\n" for path in shared]
    Path(paths["purelib"], "teacher.pth").write_text("".join(lines), "ascii")
    programs = [paths["scripts"], str(Path(sys.executable).parent), *os.get_exec_path()]
    return os.environ | {
        "PATH": os.pathsep.join(programs),
        "PIP_PYTHON": str(Path(paths["scripts"], "python")),  # for `!pip`, whichever pip that is
        "PYTHONUSERBASE": str(folder),  # for --user
        "VIRTUAL_ENV": str(folder),  # for uv
        "CONDA_PREFIX": str(folder),
        "IPYTHONDIR": str(folder),
        "OMP_NUM_THREADS": "1",  # each core has a kernel, and their threads would fight
        "OPENBLAS_NUM_THREADS": "1",
    }
