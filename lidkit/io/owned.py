"""Writing into folders that may hold the user's files too. A ledger in each folder lists what lidkit put there."""

import filecmp
import hashlib
import json
import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lidkit.errors import LidkitError, some
from lidkit.io.files import lock, write_text

LEDGER = ".written"  # the digests that each of our files may have, as JSON
# Too large to read for a check, and not edited by hand.
BULKY = (".ark", ".bin", ".npz", ".onnx", ".safetensors", ".wav")


def files_below(folder: Path) -> list[str]:
    """The relative paths of all the files below a folder, but for hidden ones."""
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("[!.]*") if path.is_file())


def publish(staged: Path, folder: Path, outdated: Collection[str] | None = None) -> None:
    """Move the files below `staged` into `folder`, and remove the `outdated` ones (default: all else of ours).

    Nothing is done if that would replace a file that lidkit did not write, or one that was edited since. Such a
    file is never removed either.
    """
    new = {name: _digest(staged / name) for name in files_below(staged)}
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
        lock(handle, wait=True)  # nobody else publishes in the folder meanwhile
        ledger = json.loads((folder / LEDGER).read_bytes()) if (folder / LEDGER).exists() else {}
        gone = set(ledger if outdated is None else outdated) - new.keys()
        found = {name: _digest(folder / name) for name in (*new, *gone) if os.path.lexists(folder / name)}
        ours = {name for name, digest in found.items() if digest in ledger.get(name, ())}
        same = set(filecmp.cmpfiles(staged, folder, found.keys() & new, shallow=False)[0])
        if foreign := sorted((found.keys() & new) - ours - same):
            raise LidkitError(
                f"lidkit did not write {some(folder / name for name in foreign)}, or it was edited since, and will "
                "not replace it. Move it away, or give another folder."
            )
        # The ledger goes first, and takes both versions, so that it holds wherever this is cut short.
        ledger |= {name: sorted({digest, found.get(name, digest)}) for name, digest in new.items()}
        write_text(folder / LEDGER, json.dumps(ledger, sort_keys=True))
        for name in gone & ours:
            (folder / name).unlink()
        for name in new.keys() - same:  # an unchanged file keeps its date, so what was made from it stays current
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(folder / name)
        kept = {name: [new[name]] if name in new else ledger[name] for name in ledger.keys() - gone}
        write_text(folder / LEDGER, json.dumps(kept, sort_keys=True))


@contextmanager
def staging(folder: Path, outdated: Collection[str] | None = None) -> Iterator[Path]:
    """Yields an empty folder, whose files are published in `folder` when the block ends well."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as staged:
        yield Path(staged)
        publish(Path(staged), folder, outdated)


def publish_text(path: Path, text: str | None) -> None:
    """Publish one file, or with None remove it."""
    with staging(path.parent, [path.name]) as staged:
        if text is not None:
            write_text(staged / path.name, text)


def adopt(folder: Path, names: Collection[str]) -> None:
    """Count these files as ours, in a folder that lidkit 1.0.0 wrote. It kept no ledger."""
    if not (folder / LEDGER).exists():
        write_text(folder / LEDGER, json.dumps({name: [_digest(folder / name)] for name in names}, sort_keys=True))


def _digest(path: Path) -> str:
    if not path.is_file():
        return "no file"
    return "bulky" if path.suffix in BULKY else hashlib.sha256(path.read_bytes()).hexdigest()[:20]
