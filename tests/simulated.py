"""Vector directories drawn from Gaussians, for tests of what comes after the front ends."""

import numpy as np

from lidkit.io.archive import ArchiveWriter
from lidkit.io.datadir import DataDir


def write_front_ends(root, names, languages, speakers, clips=3, dim=12, durations=(3, 10), own_noise=1.0, spread=1.0):
    """ROOT/NAME/SET for each name. `speakers` counts a language's in each set. Front ends differ by their own noise."""
    generator = np.random.default_rng(0)
    means = spread * generator.standard_normal((len(languages), dim))
    for part, count in speakers.items():
        data, shared, scales = DataDir({}, extra={"utt2cut": {}, "utt2condition": {}, "utt2speech": {}}), {}, {}
        for number, speaker in np.ndindex(len(languages), count):
            voice = means[number] + 0.6 * generator.standard_normal(dim)
            for clip, seconds in ((clip, seconds) for clip in range(clips) for seconds in (0, *durations)):
                whole = f"{part}{number}-{speaker}-{clip}"
                name = f"{whole}@{seconds}s" if seconds else whole
                data.utt2spk[name], data.utt2lang[name] = f"{part}{number}-{speaker}", languages[number]
                data.extra["utt2cut"][name] = f"{whole} 0 {seconds or -1}"
                data.extra["utt2condition"][name] = f"{seconds}s" if seconds else "all"
                data.extra["utt2speech"][name] = str(seconds or 12)
                scales[name] = (10 / (seconds or 12)) ** 0.3
                shared[name] = voice + scales[name] * generator.standard_normal(dim)
        for front_end in names:
            archive = root / front_end / part / "ivector.ark"
            with ArchiveWriter(archive) as writer:
                for name, vector in shared.items():
                    noise = own_noise * scales[name] * generator.standard_normal(dim)
                    writer.write(name, (vector + noise).astype(np.float32))
            data.extra["ivector.scp"] = {name: f"{archive}:{offset}" for name, offset in writer.offsets.items()}
            data.write(archive.parent)
    return [root / name for name in names]
