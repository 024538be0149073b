"""Work folders from lidkit 1.0.0, which kept no record. Their steps' stamps tell most of their options."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from lidkit.features.sdc import Sdc
from lidkit.features.vad import EnergyVad
from lidkit.frontends.poolings.mixture import Ubm
from lidkit.frontends.sources.cepstra import Analysis
from lidkit.io import models
from lidkit.io.conf import read_conf, read_mfcc
from lidkit.io.datadir import DataDir
from lidkit.io.owned import publish_text
from lidkit.io.tables import read_list
from lidkit.jobs.freshness import Stamp
from lidkit.recipe import provenance
from lidkit.recipe.work import Options, Record

# The options that a step's settings give, by the pattern of its folder.
SETTINGS = {
    "mfcc/train": {"max_skipped": "max_skipped"},
    "ubm/*": {"num_gauss": "num_gauss", "seed": "seed"},
    "extractor/w*": {"ivector_dim": "ivector_dim", "posterior_scale": "posterior_scale", "ridge": "ridge"},
    "backends/*_exemplar_*": {"refit": "refit", "exemplars_train_on": "train_on", "exemplars": "exemplars"},
}


def adopt(work: Path, given: Options, recipe: Path) -> Record:
    """The record that such a folder would have. `given` are the options of the call that has found it."""
    exp, train = work / "exp", DataDir.read(work / "data/sets/train", needs=[])
    copies = sorted(set(train.extra.get("utt2perturbation", {}).values()) - {"none"})
    found = {"augment": _text(bool(copies))} | ({"perturbations": " ".join(copies)} if copies else {})
    for pattern, names in SETTINGS.items():
        for folder in sorted(exp.glob(pattern))[:1]:
            settings = Stamp.read(folder).settings
            settings = settings | settings.get("options", {})
            found |= {option: _text(settings[name]) for option, name in names.items() if name in settings}
    found |= _front_ends(exp, given, recipe) | _fusion(exp)
    if (exp / "experiments/gains.tsv").exists():
        found["experiments"] = "true"

    # What the call says of the data is believed where the sets bear it out. Without it, the sets stay as they are.
    known = found | {"targets": " ".join(read_list(work / "data/sets/targets")), "corpus": "", "train": "", "test": ""}
    for name in given.keys() & {"targets", "perturbations"} & known.keys():
        if sorted(given[name].replace(",", " ").split()) == known[name].split():
            known[name] = given[name]
    audio = next(iter(train.wav.values()), "")
    if corpus := given.get("corpus"):
        known["corpus"] = corpus * (str(Path(corpus).parent if Path(corpus).is_file() else Path(corpus)) in audio)
    for name in given.keys() & {"train", "test"}:
        ours = DataDir.read(work / "data/sets" / name, needs=[]).utt2spk
        known[name] = given[name] * (not ours.keys().isdisjoint(DataDir.read(given[name], needs=[]).utt2spk))
    if "targets" not in given:
        del known["targets"]
    usual = {name for name, value in found.items() if value.startswith(f"{recipe}/conf/")}  # a checkout may move
    return Record({name: found[name] for name in found if name not in usual}, known, keeps_sets=True)


def _front_ends(exp: Path, given: Options, recipe: Path) -> Options:
    def conf(kind: str, settings: Any, read: Callable[[Path], object]) -> Options:
        """The file of these settings: the call's, the recipe's usual one, or else one that is written now."""
        option = f"{kind}_config"
        for file in (given.get(option), str(recipe / "conf" / f"{kind}.conf")):
            if file and Path(file).is_file() and read(Path(file)) == settings:
                return {option: file}
        lines = [f"--{name.replace('_', '-')}={_text(value)}\n" for name, value in vars(settings).items()]
        publish_text(exp / "conf" / f"{kind}.conf", "".join(lines))
        return {option: str(exp / "conf" / f"{kind}.conf")}

    found = {}
    if windows := list(Stamp.read(exp / "mfcc/train").settings.get("analyses", [])):
        analysis = models.load(exp / "mfcc/train" / windows[0] / "analysis.json", Analysis)
        rate, length = analysis.mfcc.sample_frequency, analysis.mfcc.frame_length
        trained = any(exp.glob("extractor/w*")) or not any(exp.glob("extractor/*"))
        found = {"windows": " ".join(name[1:] for name in windows) * trained, "sample_rate": str(rate)}
        found |= conf("mfcc", analysis.mfcc, lambda file: replace(read_mfcc(file, rate), frame_length=length))
        found |= conf("vad", analysis.vad, lambda file: read_conf(file, EnergyVad))
    for file in sorted(exp.glob(f"ubm/*/{models.FINAL}"))[:1]:
        found |= conf("sdc", models.load(file, Ubm).source.sdc, lambda file: read_conf(file, Sdc))
    if any("model" in Stamp.read(folder).settings for folder in exp.glob("extractor/w*")):
        found["front_ends_from"] = str(exp / "model")  # which holds the very front ends that it borrowed
    if (file := exp / "extractor/pretrained" / models.FINAL).exists():
        encoder = json.loads(file.read_bytes())["content"]["encoder"]
        layers = " ".join([*map(str, encoder["layers"]), *["decoder"] * encoder["decoder"]])
        chosen = Stamp.read(file.parent).settings.get("choose")
        found |= {"pretrained": encoder["checkpoint"]["name"], "pretrained_layers": "auto" if chosen else layers}
    return found


def _fusion(exp: Path) -> Options:
    if not (exp / "fusion/final/inputs").exists():
        return {}
    names = [system.backend.name for system in provenance.of_fusion(exp / "fusion/final") if system.backend]
    front_ends, backends = (dict.fromkeys(name.split("_", 1)[side] for name in names) for side in (0, 1))
    windows = list(Stamp.read(exp / "mfcc/train").settings.get("analyses", []))
    if list(front_ends) == windows and len(names) == len(front_ends) * len(backends):
        return {"final_backends": " ".join(backends)}
    return {"final_systems": " ".join(names)}


def _text(value: object) -> str:
    """As it would be typed."""
    return "auto" if value is None else f"{value:g}" if isinstance(value, float) else str(value).lower()
