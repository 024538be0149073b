#!/usr/bin/env python3
"""Extract a pretrained encoder's vectors for each utterance, or for each segment that steps/make_cuts.py listed.

One pass writes a vector directory for each front end: OUT/pretrained and, with Whisper's decoder, OUT/decoder and
OUT/tokens. A silent or unreadable segment gets a zero vector and zero seconds. Perturbed copies are left out.

Example:
    steps/extract_embeddings.py --cuts exp/cuts/test --nj 4 exp/extractor/pretrained data/sets/test exp/embeddings/test
"""

from contextlib import ExitStack
from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.frontends import devices
from lidkit.frontends.pretrained.front_end import LAYERS, Pretrained, front_end_file
from lidkit.io import models
from lidkit.io.archive import ArchiveWriter
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, table_files
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe import utterances
from lidkit.recipe.segments import Share, divide, worth_encoding
from lidkit.recipe.vectors import Written, write_vector_dir


def archive(folder: Path, part: str, job: int) -> Path:
    return folder / part / f"ivector.{job}.ark"


def extract(
    front_ends: list[Pretrained], share: Share, device: str, folder: Path, job: int
) -> tuple[dict[str, Written], dict[str, str]]:
    """Write one share's archives. Returns what each front end wrote, and why any utterance could not be read."""
    encoder, speech = front_ends[0].encoder, {}
    with ExitStack() as stack:
        writers = {end: stack.enter_context(ArchiveWriter(archive(folder, end.part, job))) for end in front_ends}
        for name, summary in encoder.summarize(share.read(encoder.sample_rate), device):
            for front_end, writer in writers.items():
                (vector,), (speech[name],) = front_end.vectors(summary[None])
                writer.write(name, vector)
    return {end.part: (writer.offsets, speech) for end, writer in writers.items()}, share.unreadable


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--cuts", type=Path, help="the segments to extract (default: the whole utterances)")
    parser.add_argument(
        "--conditions", default="", help='only these of the cuts, such as "all 3s" (default: every one)'
    )
    parser.add_argument("--targets", type=Path, help="a list of the only languages to extract (default: all)")
    parser.add_argument("--max-skipped", type=float, default=utterances.MAX_SKIPPED_SHARE, help="a share")
    add_job_options(parser)
    devices.add_option(parser)
    parser.add_argument("extractor", type=Path, help="the folder that steps/train_pretrained.py wrote")
    parser.add_argument("data", type=Path, help="a data directory with wav.scp")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    encoder = models.load(front_end_file(args.extractor, LAYERS), Pretrained).encoder
    files = {part: front_end_file(args.extractor, part) for part in encoder.parts()}
    data = DataDir.read(args.data, needs=["wav.scp"])
    settings = {"conditions": args.conditions, "max_skipped": args.max_skipped, "audio": utterances.audio_digest(data)}
    tables = [*table_files(args.data), *table_files(args.cuts or args.data), *filter(None, [args.targets])]
    step = Step(args.out, settings, [*files.values(), *tables], args.cmd, args.nj)
    if step.is_current():
        return
    segments = worth_encoding(args.cuts or args.data, args.targets)
    if wanted := args.conditions.split():
        conditions = segments.extra.get("utt2condition", {})
        if not (kept := [name for name in segments.utt2spk if conditions.get(name, WHOLE) in wanted]):
            raise LidkitError(f"{args.cuts or args.data} has no segments in the conditions {args.conditions!r}.")
        segments = segments.subset(kept)
    front_ends, memory = [models.load(file, Pretrained) for file in files.values()], encoder.checkpoint.memory()

    with step:
        shares = divide(step, data, segments)
        tasks = [(front_ends, share, args.device, step.staged(), job) for job, share in enumerate(shares, 1)]
        results = list(step.map("extract", extract, tasks, memory, devices.is_gpu(args.device)))
        unreadable = {utterance: reason for _, reasons in results for utterance, reason in reasons.items()}
        try:
            utterances.report_skipped(data, unreadable, step.out / "skipped", args.max_skipped)
        except LidkitError:
            step.forget("extract")  # the cause may lie outside the data, such as a missing program
            raise
        for part, file in files.items():
            archives = [(archive(step.out, part, job), written[part]) for job, (written, _) in enumerate(results, 1)]
            write_vector_dir(step.staged(part), segments, archives, file)


if __name__ == "__main__":
    script.run(main)
