"""Write an audio file, or one channel of it, to standard output as 16-bit WAV.

This is how Kaldi's programs read the wav.scp entries that lidkit writes.

Example:
    python3 -m lidkit.io.to_wav --channel 2 call.sph > side-b.wav
"""

import struct
import sys
from collections.abc import Iterable

import numpy as np

from lidkit import script
from lidkit.io.audio import open_audio, stream_audio
from lidkit.io.datadir.wavscp import named_file

_STREAMED = 0xFFFFFFFF  # in place of a length: read to the end


def write(rate: int, channels: int, blocks: Iterable[np.ndarray]) -> None:
    output = sys.stdout.buffer
    output.write(struct.pack("<4sI4s", b"RIFF", _STREAMED, b"WAVE"))
    output.write(struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, channels, rate, 2 * channels * rate, 2 * channels, 16))
    output.write(struct.pack("<4sI", b"data", _STREAMED))
    for block in blocks:
        output.write(np.rint(block).clip(-32768, 32767).astype("<i2").tobytes())


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("file", type=named_file, help="a path, or a file: URL")
    parser.add_argument("--channel", type=script.positive, help="counted from 1 (default: all)")
    parser.add_argument("--rate", type=script.positive, help="in Hz: resample, and mix the channels, as lidkit does")
    args = parser.parse_args()

    if args.rate:
        write(args.rate, 1, stream_audio(args.file, args.rate, args.channel))
    else:
        with open_audio(args.file, args.channel) as sound:
            write(sound.rate, sound.channels, (block * 32768 for block in sound.blocks))


if __name__ == "__main__":
    script.run(main)
