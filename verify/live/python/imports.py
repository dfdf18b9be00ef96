"""Loads native objects in the order of real use, each in a process of its own.

The plan on stdin becomes a tree: a framework, under it the packages that need it, under those their objects.
Each node is loaded in a fork of its parent, so a framework is imported once and a crash takes nothing else along.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import json
import mmap
import os
import re
import signal
import sys
import tempfile
import time
import traceback
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from .mapped import mapped_files
from .steps import describe, describe_exit, emit, fork, leave, printable, run_step

POLL_SECONDS = 0.002
OUTPUT_BYTES = 1500
NOT_FOR_USERS = re.compile(r"(^|[/_])(conftest|tests?|testing|setup)[/_.]")
LOADER_ERROR = re.compile("cannot open shared object file|undefined symbol: |version `.*' not found")
MISSING_LIBRARY = re.compile(r"([^\s:]+): cannot open shared object file")


def is_named_in_sources(name: str, package: Path) -> bool:
    word = re.compile(rb"\b%b\b" % re.escape(name.encode()))
    for source in package.rglob("*.py"):
        with contextlib.suppress(OSError):
            if not NOT_FOR_USERS.search(str(source.relative_to(package))) and word.search(source.read_bytes()):
                return True
    return False


@dataclass
class Node:
    """A module to import, a native file to load, or an extension module, which is both."""

    module: str | None
    file: str | None
    package: str | None
    seconds: float
    required: bool = False
    dependencies: dict[str, str] = field(default_factory=dict)
    children: list[Node] = field(default_factory=list)
    is_subpackage: bool = False
    out_of_turn: bool = False
    is_main_object: bool = True

    def is_unused(self) -> bool:
        """A private extension beside larger ones that its package never names, as those for NumPy's own tests."""
        if not self.module or not self.file or self.is_main_object:
            return False
        *parents, name = self.module.split(".")
        if not parents or not name.startswith("_"):
            return False
        return not is_named_in_sources(name, Path(self.file).parents[len(parents) - 1])

    def report(self, outcome: str, **facts: Any) -> None:
        unused = outcome == "failed" and self.is_unused()
        facts.update(required=self.required, out_of_turn=self.out_of_turn, unused=unused)
        emit(outcome=outcome, module=self.module, file=self.file, package=self.package, **facts)


def is_under(path: str, folder: str) -> bool:
    return path.startswith(os.path.realpath(folder) + os.sep)


def import_folder(path: str, site: str | None) -> str:
    """The package's site, unless it has none, as conda's, or its files lie elsewhere, as an editable one's."""
    if site and is_under(path, site):
        return site
    return max((folder for folder in sys.path if is_under(path, folder)), key=len, default=os.path.dirname(path))


def enclosing_package(path: str, site: str) -> str | None:
    """The outermost real package around the file, passing through namespace packages."""
    names = os.path.relpath(os.path.dirname(path), os.path.realpath(site)).split(os.sep)
    for depth, name in enumerate(names, 1):
        if not name.isidentifier():
            break
        folder = os.path.join(site, *names[:depth])
        if os.path.isfile(os.path.join(folder, "__init__.py")):
            return ".".join(names[:depth])
        if folder in sys.path:  # put there by a .pth file
            return enclosing_package(path, folder)
    return None


def subpackages(package: str | None, module: str | None) -> list[str]:
    """Those between the two: for scipy and scipy.sparse.linalg._x, scipy.sparse and scipy.sparse.linalg."""
    if not package or not module or not module.startswith(f"{package}."):
        return []
    names = module.split(".")
    return [".".join(names[:depth]) for depth in range(package.count(".") + 2, len(names))]


def find_or_add(siblings: list[Node], node: Node) -> Node:
    for known in siblings:
        if known.module == node.module and not known.file:
            known.package = known.package or node.package
            known.required |= node.required
            return known
    siblings.append(node)
    return node


def build_tree(plan: dict[str, Any]) -> list[Node]:
    frameworks: dict[str, str] = plan["frameworks"]
    seconds = plan["object_seconds"]
    roots = [Node(module, None, name, plan["framework_seconds"], required=True) for module, name in frameworks.items()]
    for entry in plan["objects"]:
        entry.setdefault("package", entry.get("module", "").partition(".")[0])
    by_size = sorted(plan["objects"], key=lambda entry: entry["size"])
    largest = {entry["package"]: entry for entry in by_size}
    for entry in plan["objects"]:
        owner, required = entry["package"], entry["required"]
        package = enclosing_package(entry["path"], import_folder(entry["path"], entry.get("site")))
        path = [Node(name, None, frameworks.get(name), seconds, required) for name in entry["first"] if name != package]
        if package:
            path.append(Node(package, None, owner, seconds, required))
        for name in subpackages(package, entry.get("module")):
            path.append(Node(name, None, owner, seconds, required, is_subpackage=True))

        siblings = roots
        for node in path:
            siblings = find_or_add(siblings, node).children
        node = Node(entry.get("module"), entry["path"], owner, seconds, required, entry["dependencies"])
        node.is_main_object = entry is largest[owner]
        siblings.append(node)
    return roots


def open_library(path: str, dependencies: dict[str, str]) -> None:
    while True:
        try:
            ctypes.CDLL(path)
            return
        except OSError as error:
            missing = MISSING_LIBRARY.match(str(error))
            if not missing or missing[1] not in dependencies:
                raise
            open_library(dependencies.pop(missing[1]), dependencies)


def raised_by_python_source(error: BaseException) -> bool:
    frames = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    frames = [name for name in frames if "importlib" not in name and name != __file__]
    return any(name.endswith(".py") for name in frames[-1:])


def import_extension(module: str, file: str, dependencies: dict[str, str]) -> None:
    try:
        importlib.import_module(module)
    except ImportError as error:
        missing = MISSING_LIBRARY.match(str(error))
        if not missing or missing[1] not in dependencies:
            raise
        open_library(file, dependencies)
        importlib.import_module(module)


def load_extension(node: Node, module: str, file: str) -> None:
    try:
        import_extension(module, file, node.dependencies)
    except Exception as error:
        # Where the fault is in the Python around it, only the file itself can be judged.
        if isinstance(error, ModuleNotFoundError) or raised_by_python_source(error):
            open_library(file, node.dependencies)
            return
        if isinstance(error, (ImportError, AttributeError)) or "without raising an exception" in str(error):
            # If the file loads, the module may only be out of turn: its package imports others before it. Or it is a
            # plugin, whose init function is a dummy for the sake of setuptools.
            open_library(file, node.dependencies)
            node.out_of_turn = True
        raise


def load(node: Node) -> None:
    if node.module and node.file:
        load_extension(node, node.module, node.file)
    elif node.module:
        # A subpackage may want a package that is optional. Its objects are then judged one by one.
        with contextlib.suppress(*([Exception] if node.is_subpackage else [])):
            importlib.import_module(node.module)
    elif node.file:
        open_library(node.file, node.dependencies)


def hidden_cause(error: BaseException) -> str:
    """The loader's own words, where the package has replaced them."""
    seen = [error]
    while (cause := seen[-1].__cause__ or seen[-1].__context__) and cause not in seen:
        seen.append(cause)
        if LOADER_ERROR.search(str(cause)) and not LOADER_ERROR.search(str(error)):
            return f" (after {describe(cause)})"
    return ""


def tail(output: IO[bytes]) -> str:
    size = os.fstat(output.fileno()).st_size
    return printable(os.pread(output.fileno(), OUTPUT_BYTES, max(0, size - OUTPUT_BYTES)).decode(errors="replace"))


class Attempt:
    """A node being loaded in a child process."""

    def __init__(self, node: Node, at_once: int) -> None:
        self.node = node
        self.output = tempfile.TemporaryFile()
        self.settled = mmap.mmap(-1, 1)  # shared; the child sets it once it has reported on its own node
        self.deadline = time.monotonic() + node.seconds
        self.pid = fork()
        if self.pid == 0:
            try:
                self.run_in_child(at_once)
                leave(0)
            finally:
                leave(1)

    def run_in_child(self, at_once: int) -> None:
        for stream in (1, 2):
            os.dup2(self.output.fileno(), stream)
        try:
            load(self.node)
        except BaseException as error:
            detail = f"raised {describe(error)}{hidden_cause(error)}"
            self.node.report("failed", raised=True, detail=detail, output=tail(self.output))
            self.settled[0] = 1
            return
        self.node.report("loaded")
        self.settled[0] = 1
        visit(self.node.children, at_once)

    def finished(self) -> bool:
        ended, status = os.waitpid(self.pid, os.WNOHANG)
        if not ended and (self.settled[0] or time.monotonic() < self.deadline):
            return False
        if not ended:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        # A thread that the import started can bring the process down after the import itself has returned.
        if not self.settled[0] or (ended and status != 0):
            detail = describe_exit(status) if ended else f"did not finish in {self.node.seconds:g} s"
            self.node.report("failed", raised=False, detail=detail, output=tail(self.output))
        self.output.close()
        self.settled.close()
        return True


def visit(nodes: list[Node], at_once: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # a package may have changed it, and we wait for children
    already_loaded = mapped_files()
    running: list[Attempt] = []

    def wait_until_at_most(count: int) -> None:
        while len(running) > count:
            time.sleep(POLL_SECONDS)
            running[:] = [attempt for attempt in running if not attempt.finished()]

    for node in nodes:
        if node.file in already_loaded:
            node.report("loaded")
            continue
        wait_until_at_most(at_once - 1)
        running.append(Attempt(node, max(2, at_once * 2 // 3)))
    wait_until_at_most(0)


def main() -> None:
    plan = json.load(sys.stdin)
    warnings.filterwarnings("ignore", message=r".*fork\(\).*")
    run_step("imports", lambda: visit(build_tree(plan), plan["at_once"]))
    leave()


if __name__ == "__main__":
    main()
