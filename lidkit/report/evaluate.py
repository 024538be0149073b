"""`lidkit evaluate`: a saved model on any labelled set, with the recipe's conditions, tables and report."""

import argparse
import json
import logging
import sys
from collections.abc import Iterator

import numpy as np

from lidkit.corpora.reading import speakers_unknown
from lidkit.data import speakers
from lidkit.data.cuts import CutRule
from lidkit.data.sets import SYNTHETIC
from lidkit.errors import LidkitError, some
from lidkit.io.datadir import DataDir
from lidkit.io.files import read_text, write_text
from lidkit.io.scores import ScoreTable
from lidkit.jobs.step import Step
from lidkit.model import Model
from lidkit.recipe import results
from lidkit.recipe.model_pass import ModelPass
from lidkit.recipe.score_dirs import write_scores
from lidkit.recipe.work import Record
from lidkit.report import results_page
from lidkit.report.results_page import OPEN_SET, SYSTEM
from lidkit.report.typesetting import read_frame

log = logging.getLogger(__name__)


def caveats(model: Model, data: DataDir) -> Iterator[str]:
    """What would make the figures misleading."""
    if data.path and (data.path / "synthetic").exists():
        yield SYNTHETIC
    elif model.synthetic:
        yield "The model knows only synthetic speech: its figures on real speech mean nothing."
    if speakers_unknown(data):
        yield "Speakers are unknown, so the model may have learnt from them, and the intervals be too narrow."
    lists = [hashes for hashes in (model.speakers, *(part.speakers for part in model.front_ends)) if hashes is not None]
    if lists and (known := speakers.among(np.concatenate(lists), data)):
        yield f"The model learnt from speakers of these names, so the figures may be too good: {some(known, 2)}."
    spoken = set(data.utt2lang.values())
    if absent := sorted(set(model.languages) - spoken):
        yield f"The test set has no {some(absent)}. They can still be given as answers."
    if len(spoken & set(model.languages)) == 1:
        yield "With one test language, Cavg counts only misses and the EER means nothing. Go by accuracy and Cllr."
    if others := sorted(spoken - set(model.languages)):
        counted = "only the open-set figures count them" if model.final.out_of_set else "no figure counts them"
        remedy = " If they are the model's languages under other names, give --language-map." if absent else ""
        yield f"Test segments in {some(others)} are out of set: {counted}.{remedy}"


def _score(model_pass: ModelPass, step: Step) -> tuple[DataDir, ScoreTable]:
    """Stage the segments' tables and their scores."""
    segments, names, batches = model_pass.run(step, CutRule.of(model_pass.data, test=True), Model.score_vectors)
    order, languages = np.argsort(names), model_pass.model.languages
    scores, out, seconds = (
        None if parts[0] is None else np.concatenate(parts)[order] for parts in zip(*batches, strict=True)
    )
    assert scores is not None and seconds is not None
    segments.write(step.staged())
    write_scores(step.staged(), ScoreTable(sorted(names), languages, scores, out), seconds)
    return segments, ScoreTable(sorted(names), languages, scores)


def run(args: argparse.Namespace) -> None:
    """Fill the folder `args.out`, unless it is current, and print the results."""
    model_pass = ModelPass.of(args)
    model, data = model_pass.model, model_pass.data
    if not set(model.languages) & (spoken := set(data.utt2lang.values())):
        raise LidkitError(
            f"{args.data} has {some(sorted(spoken))}, and the model knows none of these, only "
            f"{some(model.languages, 50)}. If they are the same under other names, give --language-map."
        )
    notes = list(caveats(model, data))
    step = model_pass.step("evaluate", notes=notes)
    if not step.is_current():
        with step:
            segments, table = _score(model_pass, step)
            tables = {SYSTEM: step.staged("scores.tsv")}
            tables |= {OPEN_SET: step.staged("open_set.tsv")} if model.final.out_of_set else {}
            results.write(step, tables, segments, notes)
            options = {name: str(vars(args)[name] or "") for name in ("model", "data", "language_map")}
            command = ["lidkit", *sys.argv[1:]]
            write_text(step.staged("run.json"), json.dumps({"command": command, "options": options}, indent=1) + "\n")

            rows, notes = read_frame(step.staged("results.tsv")), read_text(step.staged("notes")).splitlines()
            page = results_page.results_page(table, segments, rows, notes)
            page.section("Sizes")
            page.tables([results_page.model_sizes(model)])
            results_page.add_record(page, Record(command, {}, {}))
            page.save(step.staged(), step.staged("report"))
    print(read_text(step.out / "results.txt") + read_text(step.out / "notes"), end="")
    log.info(f"tables and figures: {args.out / 'report.html'}")
