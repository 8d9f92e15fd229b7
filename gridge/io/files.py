"""Write a pickle so that a failure leaves an earlier file intact."""

import os
import pickle
import shutil
from pathlib import Path
from typing import Any
from uuid import uuid4


def write_pickle(value: Any, destination: Any) -> None:
    """``destination`` is a path or a binary file object."""
    content = pickle.dumps(value, protocol=4)
    if hasattr(destination, "write"):
        destination.write(content)
        return
    # The target of a symbolic link is replaced, not the link.
    path = Path(destination).resolve()
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    temporary_path = path.with_name(f".{uuid4().hex}.tmp")
    try:
        with temporary_path.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary_path.unlink(missing_ok=True)
