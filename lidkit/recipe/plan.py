"""From run.sh's options to the front ends and systems that a run trains."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lidkit.backends.registry import BACKENDS
from lidkit.errors import LidkitError
from lidkit.frontends.devices import CPU
from lidkit.frontends.registry import SOURCES, Design, designs
from lidkit.recipe.systems import Row, pairs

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
    """What a run trains. run.sh loops over these lists."""

    windows: list[str]  # in ms: those that get features
    reference: str  # the window whose i-vectors try all the back ends; empty where there are none
    ivectors: list[IVectors]
    controls: list[IVectors]  # for the experiments
    encoded: dict[str, Design]  # the front ends on the network of --pretrained
    joined: dict[str, Design]  # the others of --front-ends
    supplied: dict[str, str]  # the file of each of --vectors
    systems: list[Row]
    needs_torch: bool

    @classmethod
    def of(cls, options: Mapping[str, str]) -> "Plan":
        windows, experiments = _words(options["windows"]), options["experiments"] == "true"
        if bad := [window for window in windows if not window.replace(".", "", 1).isdecimal()]:
            raise LidkitError(f'--windows takes lengths in ms, such as "10 20 30", not {bad[0]!r}.')
        further, supplied = designs(options["front_ends"]), _supplied(options["vectors"])
        encoded, needs_torch = _pretrained(options, further)
        joined = {name: design for name, design in further.items() if name not in encoded}

        names = [f"w{window}" for window in windows]
        reference = "w20" if "w20" in names or not names else names[0]
        fused = _fused(options, names, encoded, [*joined, *supplied])
        if encoded and not experiments:  # beside an encoder they add nothing, so they are trained only on request
            wanted = {row.front_end for row in fused}
            wanted |= {reference} if options["front_ends_from"] or wanted.intersection(names) else set()
            names = [name for name in names if name in wanted]
        compared = pairs([reference, *supplied] if names else supplied, COMPARED)
        compared += [row for name, one in encoded.items() if not one.fused for row in pairs([name], [one.backend])]
        systems = [row._replace(fused=row in fused) for row in dict.fromkeys(compared + fused)]

        seed, windows = int(options["seed"]), [name[1:] for name in names]
        ivectors = [IVectors(name, seed, "mfcc", name) for name in names]
        controls = _controls(names, reference, seed) if experiments and not options["front_ends_from"] else []
        needs_torch |= options["device"] != CPU
        return cls(
            windows, reference if names else "", ivectors, controls, encoded, joined, supplied, systems, needs_torch
        )

    def lists(self) -> dict[str, object]:
        """The variables that it gives to run.sh."""
        names = [front_end.name for front_end in self.ivectors]
        return {
            "windows": " ".join(self.windows),
            "reference": self.reference,
            "needs_torch": str(self.needs_torch).lower(),
            "ivectors": self.ivectors,
            "window_names": names,
            "other_windows": [name for name in names if name != self.reference],
            "controls": self.controls,
            "studied": next((name for name, design in self.encoded.items() if design.pooling == "ivector"), ""),
            "joined": [(name, design.source, design.pooling) for name, design in self.joined.items()],
            "supplied": list(self.supplied),
            "supplied_files": list(self.supplied.values()),
            "scored": list(dict.fromkeys(row.front_end for row in self.systems)),
        }


def _fused(options: Mapping[str, str], windows: list[str], encoded: dict[str, Design], others: list[str]) -> list[Row]:
    """The systems of `final`, given the front ends of the windows, of the pretrained network, and of other kinds."""
    front_ends, backends = [*windows, *encoded, *others], _words(options["final_backends"])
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
    rows = pairs([*([name for name, one in encoded.items() if not one.backend] or windows), *others], backends)
    return rows + [
        row for name, one in encoded.items() if one.backend and one.fused for row in pairs([name], [one.backend])
    ]


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(text.replace(",", " ").split()))


def _supplied(text: str) -> dict[str, str]:
    supplied = {}
    for line in text.splitlines():
        if not (match := re.fullmatch(r"(\w[\w.-]*)=(.+)", line)) or match[1] in supplied:
            raise LidkitError(f"--vectors takes NAME=FILE, with a new word for each name, not {line!r}.")
        if not Path(match[2]).is_file():
            raise LidkitError(f"--vectors {match[1]}: there is no file {match[2]}.")
        supplied[match[1]] = match[2]
    return supplied


def _pretrained(options: Mapping[str, str], further: dict[str, Design]) -> tuple[dict[str, Design], bool]:
    """The front ends on the pretrained network, and whether it needs torch."""
    if not options["pretrained"]:
        if needy := [name for name, design in further.items() if design.source not in SOURCES]:
            raise LidkitError(
                f"the front end {needy[0]} needs a network. Give --pretrained, such as openai/whisper-base."
            )
        return {}, False
    from lidkit.frontends import pretrained
    from lidkit.frontends.networks.checkpoint import Checkpoint

    encoder = pretrained.requested(Checkpoint.find(options["pretrained"]), options["pretrained_layers"], 8000)
    return pretrained.front_ends(encoder, further), not encoder.checkpoint.is_whisper


def _controls(windows: list[str], reference: str, seed: int) -> list[IVectors]:
    """Each window with one VAD for all; as many seeds as windows; and the windows' features side by side."""
    home = "experiments"
    controls = [IVectors(f"{name}_vad", seed, f"{home}/mfcc_vad", name, home, "--external-vad") for name in windows]
    for other in range(seed + 1, seed + len(windows)):
        controls.append(IVectors(f"{reference}_seed{other}", other, "mfcc", reference, home, "--seeds"))
    if len(windows) > 1:
        controls.append(IVectors("pasted", seed, f"{home}/mfcc_pasted", ".", home, "--features"))
    return controls
