#!/usr/bin/env python3
"""What the gate of `identify` keeps of the audio in some folders, and what it costs.

Speech should be kept whole. Music and tones should leave nothing.

Example:
    benchmarks/gate.py --snr 5 /corpora/commonvoice
    benchmarks/gate.py --cut 40 /usr/share/asterisk/moh
"""

import time
from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.corpora import audio_files
from lidkit.features.gate import speech_spans
from lidkit.io.audio import read_audio

RATE = 8000


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--snr", type=float, metavar="DB", help="add white noise this far below each file's power")
    parser.add_argument("--cut", type=script.positive, metavar="SECONDS", help="cut the files into clips this long")
    parser.add_argument("folders", type=Path, nargs="+")
    args = parser.parse_args()

    generator, counts, seconds = np.random.default_rng(0), [], 0.0
    for file in (file for folder in args.folders for file in audio_files(folder)):
        samples = read_audio(file, RATE)
        if args.snr is not None:
            samples += generator.normal(0, samples.std() * 10 ** (-args.snr / 20), len(samples))
        length = args.cut * RATE if args.cut else len(samples)
        for clip in samples[: len(samples) // length * length].reshape(-1, length):
            began = time.process_time()
            counts.append((sum(span.stop - span.start for span in speech_spans(clip, RATE)), length))
            seconds += time.process_time() - began
    kept, lengths = np.transpose(counts)
    print(
        f"{len(kept)} clips: {(kept == lengths).sum()} whole, {(kept == 0).sum()} with no speech; kept "
        f"{kept.sum() / lengths.sum():.1%} of the audio, for {1000 * seconds * RATE / lengths.sum():.2f} ms a second"
    )


if __name__ == "__main__":
    script.run(main)
