"""A saved model's pass over a data set: stages 1, 4 and 5 in one, with nothing stored on disk."""

import argparse
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from lidkit.corpora.reading import read_data
from lidkit.data.cuts import CutRule
from lidkit.data.languages import check_case
from lidkit.errors import LidkitError
from lidkit.frontends import devices, statistics
from lidkit.io import models, owned
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import Cut
from lidkit.io.tables import read_language_map
from lidkit.jobs import freshness
from lidkit.jobs.step import Step
from lidkit.model import Model, Vectors
from lidkit.recipe import utterances
from lidkit.recipe.extraction import fingerprint
from lidkit.recipe.shards import Shard

log = logging.getLogger(__name__)
Result = TypeVar("Result")
ROUNDS, LEAST_SHARD = 20, 100  # the most rounds of jobs, each of which is reported; and the utterances worth a job


@dataclass(frozen=True)
class ModelPass:
    """A model and labelled data, from the arguments that `lidkit evaluate` and `lidkit adapt` share."""

    args: argparse.Namespace
    model: Model
    data: DataDir

    @classmethod
    def of(cls, args: argparse.Namespace) -> "ModelPass":
        model = models.load(models.model_file(args.model), Model)
        model.require_audio()
        data, renamed = read_data(args.data, ["wav.scp", "utt2lang"]), read_language_map(args.language_map)
        data.utt2lang = {utterance: renamed.get(label, label) for utterance, label in data.utt2lang.items()}
        data.path = data.path or args.data
        check_case([*model.languages, *data.utt2lang.values()], args.data)
        return cls(args, model, data)

    def step(self, command: str, **settings: Any) -> Step:
        """The step that writes the output folder, which may hold the user's files, but no other work of lidkit's."""
        args, file = self.args, models.model_file(self.args.model)
        if args.out.resolve() in (file.parent.resolve(), args.data.resolve()):
            raise LidkitError(f"{args.out} holds this command's input. Give another folder for the output.")
        mark = args.out / f".{command}"
        if not mark.exists() and any((args.out / name).exists() for name in (owned.LEDGER, freshness.STAMP, "utt2spk")):
            raise LidkitError(f"{args.out} holds data, or what another command wrote. Give a new folder.")
        args.out.mkdir(parents=True, exist_ok=True)
        mark.touch()
        # Settings, not inputs: a model stays good when the run that made it is out of date.
        settings |= {"model": models.identity(file), "max_skipped": args.max_skipped}
        settings["data"] = fingerprint(self.data, not args.no_gate)
        return Step(args.out, settings, cmd=args.cmd, nj=args.nj)

    def run(
        self, step: Step, rule: CutRule, use: Callable[[Model, Vectors], Result]
    ) -> tuple[DataDir, list[str], list[Result]]:
        """The utterances with their cuts, their names in the order of the batches, and `use` of each batch."""
        data, args, began = self.data, self.args, time.monotonic()
        total, file = len(data.utt2spk), models.model_file(args.model).resolve()
        largest = max(total // (ROUNDS * step.nj), LEAST_SHARD)
        divided = step.shards(list(data.utt2spk), lambda name: data.segment(name).recording, largest)
        shards = [Shard(data.subset(keys), {key: Cut(key) for key in keys}, not args.no_gate, rule) for keys in divided]
        memory, gpu = statistics.memory(self.model.front_ends), devices.is_gpu(args.device)

        cuts, skipped, batches = dict[str, Cut](), dict[str, str](), []
        for first in range(0, len(shards), step.nj):
            tasks = [(file, shard, use, args.device) for shard in shards[first : first + step.nj]]
            for shard, results in step.map(f"extract{first}", _apply, tasks, memory, gpu, devices.LIBRARIES):
                cuts |= shard.cuts
                skipped |= shard.skipped
                batches += results
            if (done := sum(map(len, divided[: first + step.nj]))) < total:
                left = (time.monotonic() - began) * (total - done) / done
                log.info(f"heard {done} of {total} utterances; about {left:.0f} s to go")
        with step.retrying(""):
            utterances.report_skipped(data, skipped, step.out / "skipped", args.max_skipped)
        return rule.listing(data, cuts), [name for names, _ in batches for name in names], [one for _, one in batches]


def _apply(
    file: Path, shard: Shard, use: Callable[[Model, Vectors], Result], device: str
) -> tuple[Shard, list[tuple[list[str], Result]]]:
    """The shard, which now knows its cuts and what was skipped, and each batch's names and result."""
    model = models.load(file, Model)
    ends, batches = model.front_end_names, shard.vectors(model.front_ends, device)
    return shard, [(names, use(model, dict(zip(ends, batch, strict=True)))) for names, batch in batches]
