"""Run notebooks in this very Python, whichever kernels the machine has registered."""

import logging
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat import NotebookNode


def own_client(notebook: NotebookNode, **options: Any) -> NotebookClient:
    """A client that logs nothing. `options` are NotebookClient's."""
    # With no folders to search, the only kernel to be found is this interpreter.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(notebook, manager, shutdown_kernel="immediate", **options)
    client.log = logging.Logger("kernel", level=logging.CRITICAL)
    return client
