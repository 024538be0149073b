"""Manifests with a JSON object on each line: flat ones, such as NeMo's, and lhotse's cuts or supervisions."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lidkit.errors import LidkitError
from lidkit.io import files

Record = dict[str, Any]


def is_json_lines(manifest: Path) -> bool:
    return manifest.name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson"))


def read_records(manifest: Path) -> Iterator[tuple[int, Record]]:
    """Line numbers and flat records, with times in the recording and channels counted from 1."""
    recordings: dict[str, Record] = {}
    for line, record in _objects(manifest):
        try:
            if "recording_id" in record and "start" in record and not _names_audio(record):
                recordings = recordings or _recordings_beside(manifest)
                yield line, _supervised(record, recordings[record["recording_id"]], 0)
            elif "tracks" in record or "sources" in record or record.get("supervisions") == []:
                raise ValueError("it has no label of its own. Give lhotse's supervisions, or unmixed cuts with them")
            elif "supervisions" in record:
                for supervision in record["supervisions"]:
                    yield line, _supervised(supervision, record["recording"], record["start"])
            else:
                if (selected := record.pop("channel_selector", None)) not in (None, "average"):
                    record["channel"] = selected + 1
                yield line, record
        except KeyError as error:
            raise LidkitError(f"{manifest}, line {line}: {error} is missing.") from None
        except (ValueError, TypeError) as error:
            raise LidkitError(f"{manifest}, line {line}: {error}.") from None


def _objects(path: Path) -> Iterator[tuple[int, Record]]:
    try:
        text = gzip.decompress(path.read_bytes()).decode() if path.suffix.lower() == ".gz" else files.read_text(path)
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeDecodeError) as error:
        raise LidkitError(f"{path} is damaged: {error}") from None
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except json.JSONDecodeError:
                record = None
            if not isinstance(record, dict):
                raise LidkitError(f'{path}, line {number}: expected one whole object, as in {{"path": "a.wav", ...}}.')
            yield number, record


def _names_audio(record: Record) -> bool:
    return any(word in key.lower() for key in record for word in ("path", "file", "audio", "wav"))


def _recordings_beside(supervisions: Path) -> dict[str, Record]:
    path = supervisions.with_name(supervisions.name.replace("supervisions", "recordings"))
    if path == supervisions or not path.is_file():
        raise ValueError("lhotse's supervisions need their recordings beside them, in a file named alike")
    return {record["id"]: record for _, record in _objects(path)}


def _supervised(supervision: Record, recording: Record, offset: float) -> Record:
    """A flat record of one of lhotse's supervisions, whose times start `offset` seconds into the recording."""
    if any(transform["name"] != "Resample" for transform in recording.get("transforms") or ()):
        raise ValueError("the recording is a perturbed copy. Give the manifest from before augmentation")
    wanted = supervision.get("channel", 0)
    channels = wanted if isinstance(wanted, list) else [wanted]
    source = next((source for source in recording["sources"] if set(channels) <= set(source["channels"])), None)
    if not source or source["type"] != "file" or 1 < len(channels) < len(source["channels"]):
        raise ValueError("its audio is not a file, or one channel of a file. Export it as a Kaldi data directory")
    path, start = Path(source["source"]), offset + supervision["start"]
    end = start + supervision["duration"]
    return {
        "path": str(path.absolute() if path.is_file() else path),  # lhotse starts from the current folder
        "language": supervision.get("language"),
        "speaker": supervision.get("speaker"),
        "start": max(start, 0),
        "end": end if end < recording["duration"] - 1e-3 else None,
        "channel": source["channels"].index(channels[0]) + 1 if len(channels) < len(source["channels"]) else None,
    }
