"""Write an audio file, or one channel of it, to standard output as 16-bit WAV.

This is how Kaldi's programs read the wav.scp entries that lidkit writes.

Example:
    python3 -m lidkit.io.to_wav --channel 2 call.sph > side-b.wav
"""

import struct
import sys

import numpy as np

from lidkit import script
from lidkit.io.audio import open_audio
from lidkit.io.datadir.wavscp import named_file

_STREAMED = 0xFFFFFFFF  # in place of a length: read to the end


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("file", type=named_file, help="a path, or a file: URL")
    parser.add_argument("--channel", type=script.positive, help="counted from 1 (default: all)")
    args = parser.parse_args()

    output = sys.stdout.buffer
    with open_audio(args.file, args.channel) as (rate, channels, blocks):
        output.write(struct.pack("<4sI4s", b"RIFF", _STREAMED, b"WAVE"))
        output.write(struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, channels, rate, 2 * channels * rate, 2 * channels, 16))
        output.write(struct.pack("<4sI", b"data", _STREAMED))
        for block in blocks:
            output.write(np.rint(block * 32768).clip(-32768, 32767).astype("<i2").tobytes())


if __name__ == "__main__":
    script.run(main)
