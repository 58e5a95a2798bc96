"""Run notebooks in this very Python, whichever kernels the machine has registered."""

import logging
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat import NotebookNode


def own_client(notebook: NotebookNode, folder: Path, **options: Any) -> NotebookClient:
    """A client that logs nothing. `options` are NotebookClient's.

    Wherever it runs, the notebook finds the modules and the earlier lessons in `folder`.
    """
    # With no folders to search, the only kernel to be found is this interpreter.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(notebook, manager, shutdown_kernel="immediate", **options)
    client.log = logging.Logger("kernel", level=logging.CRITICAL)
    prelude = f"import sys; sys.path.append({str(folder.resolve())!a}); sys.dont_write_bytecode = 1"
    client.extra_arguments = [f"--IPKernelApp.exec_lines={prelude}"]
    return client
