"""From run.sh's options to the front ends and systems that a run trains."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lidkit.backends.registry import BACKENDS
from lidkit.errors import LidkitError
from lidkit.frontends.devices import CPU
from lidkit.frontends.registry import POOLINGS, SOURCES
from lidkit.recipe.systems import Row, pairs
from lidkit.recipe.work import RunOptions

# The reference window tries these too, as do the user's own vectors.
COMPARED = ["cosine", "logistic", "gaussian", "exemplar_hard", "exemplar_cosine", "exemplar_soft", "exemplar_gaussian"]


class IVectors(NamedTuple):
    """An i-vector front end. Below exp, a set's features are in FEATURES/SET/WINDOW, and its own files in HOME."""

    name: str
    seed: int
    features: str
    window: str
    home: str = "."
    control: str = ""  # the option of local/fuse_windows.py that takes it


@dataclass(frozen=True)
class Plan:
    windows: list[str]  # in ms: those that get features
    reference: str  # the window that counts the speech in cuts; empty where no audio is heard
    ivectors: list[IVectors]
    controls: list[IVectors]  # for the experiments
    joined: list[tuple[str, str, str]]  # the name, source and pooling of each of --front-ends
    supplied: dict[str, str]  # the file of each of --vectors
    systems: list[Row]
    needs_torch: bool

    @classmethod
    def of(cls, options: RunOptions) -> "Plan":
        windows, experiments = _words(options["windows"]), options["experiments"] == "true"
        if bad := [window for window in windows if not window.replace(".", "", 1).isdecimal()]:
            raise LidkitError(f'--windows takes lengths in ms, such as "10 20 30", not {bad[0]!r}.')
        joined, supplied = _joined(options["front_ends"]), _supplied(options["vectors"])
        pretrained, needs_torch = _pretrained(options)
        names = [f"w{window}" for window in windows]
        reference = "w20" if "w20" in names or not names else names[0]
        fused = _fused(options, names, pretrained, [*(name for name, *_ in joined), *supplied])
        if pretrained and not experiments:  # beside an encoder they add nothing, so they are trained only on request
            wanted = {row.front_end for row in fused}
            wanted |= {reference} if options["front_ends_from"] or wanted.intersection(names) else set()
            names = [name for name in names if name in wanted]
            windows = [window for window in windows if f"w{window}" in (reference, *names)]
        rows = dict.fromkeys(
            pairs([*[reference] * bool(names), *supplied], COMPARED) + pairs(pretrained[:1], ["gaussian"]) + fused
        )
        systems = [row._replace(fused=row in fused) for row in rows]

        seed, listens = int(options["seed"]), bool(names or pretrained or joined)
        ivectors = [IVectors(name, seed, "mfcc", name) for name in names]
        controls = _controls(names, reference, seed) if experiments and not options["front_ends_from"] else []
        needs_torch |= options["device"] != CPU
        return cls(windows or ["20"], reference * listens, ivectors, controls, joined, supplied, systems, needs_torch)


def _fused(options: RunOptions, windows: list[str], pretrained: list[str], others: list[str]) -> list[Row]:
    """The systems of `final`, given the front ends of the windows, of the pretrained encoder, and of other kinds."""
    front_ends, backends = [*windows, *pretrained, *others], _words(options["final_backends"])
    if not (front_ends and backends):
        raise LidkitError("a run needs a front end, such as one of --windows, and one of --final-backends.")
    if len(set(front_ends)) < len(front_ends):
        raise LidkitError(f"each front end needs a name of its own, unlike these: {' '.join(front_ends)}.")
    if named := _words(options["final_systems"]):
        possible = {row.system: row for row in pairs(front_ends, list(BACKENDS))}
        if unknown := [system for system in named if system not in possible]:
            raise LidkitError(
                f"there is no system {unknown[0]}. Join one of the front ends {' '.join(front_ends)} and one of the "
                f"back ends {' '.join(BACKENDS)}, as in {next(iter(possible))}."
            )
        return [possible[system] for system in named]
    if not pretrained:
        return pairs(front_ends, backends)
    scores = [name for name in pretrained if name in ("supervector", "tokens")]  # which need only be mapped
    learning = [name for name in pretrained[1:] if name not in scores]
    return pairs(learning + others, backends) + pairs(scores, ["mapping"])


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(text.replace(",", " ").split()))


def _joined(text: str) -> list[tuple[str, str, str]]:
    joined = []
    for word in _words(text):
        source, _, pooling = word.partition(":")
        if source not in SOURCES or pooling not in POOLINGS:
            raise LidkitError(
                f"--front-ends takes SOURCE:POOLING, not {word!r}. The sources are {' '.join(SOURCES)}, and the "
                f"poolings {' '.join(POOLINGS)}."
            )
        joined.append((f"{source}-{pooling}", source, pooling))
    return joined


def _supplied(text: str) -> dict[str, str]:
    supplied = {}
    for line in text.splitlines():
        if not (match := re.fullmatch(r"(\w[\w.-]*)=(.+)", line)) or match[1] in supplied:
            raise LidkitError(f"--vectors takes NAME=FILE, with a new word for each name, not {line!r}.")
        if not Path(match[2]).is_file():
            raise LidkitError(f"--vectors {match[1]}: there is no file {match[2]}.")
        supplied[match[1]] = match[2]
    return supplied


def _pretrained(options: RunOptions) -> tuple[list[str], bool]:
    """The front ends of the pretrained encoder, that of the plain moments first; and whether it needs torch."""
    if not options["pretrained"]:
        return [], False
    from lidkit.frontends.pretrained.checkpoint import Checkpoint
    from lidkit.frontends.pretrained.training import DEEP, SUPERVECTOR, requested

    checkpoint = Checkpoint.find(options["pretrained"])
    layers, *decoded = requested(checkpoint, options["pretrained_layers"], 8000).streams
    return [layers, DEEP, SUPERVECTOR, *decoded], not checkpoint.is_whisper


def _controls(windows: list[str], reference: str, seed: int) -> list[IVectors]:
    """Each window with one VAD for all; as many seeds as windows; and the windows' features side by side."""
    home = "experiments"
    controls = [IVectors(f"{name}_vad", seed, f"{home}/mfcc_vad", name, home, "--external-vad") for name in windows]
    for other in range(seed + 1, seed + len(windows)):
        controls.append(IVectors(f"{reference}_seed{other}", other, "mfcc", reference, home, "--seeds"))
    return controls + [IVectors("pasted", seed, f"{home}/mfcc_pasted", ".", home, "--features")] * (len(windows) > 1)
