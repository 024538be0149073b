"""Miniature copies of each corpus's layout, filled with synthetic speech.

Each function fills a folder and returns what its recipe takes as --corpus. The languages really differ, so a
recipe can learn them, though a corpus's language may be played by another of the synthesiser's.
"""

import zlib

import numpy as np
import soundfile
import soxr

from lidkit.corpora import espeak, synthetic

VOICES = espeak.variants()
DURATIONS = (3, 10, 30)


def speech(name, language, seconds, speaker, part="train"):
    """int16 at 8 kHz. Training and test speakers never have the same voice."""
    voices = VOICES[part == "test" :: 2]
    voice = voices[zlib.crc32(speaker.encode()) % len(voices)]
    return synthetic.synthesise(synthetic.Utterance(name, language, voice, part, (seconds, seconds), 0))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def save(path, samples, rate=8000):
    """Write 8 kHz samples at a rate, in the format that the extension names. SPHERE is mu-law."""
    path.parent.mkdir(parents=True, exist_ok=True)
    coding = {"format": "NIST", "subtype": "ULAW"} if path.suffix.lower() == ".sph" else {}
    if rate != 8000:
        samples = soxr.resample(samples / 32768, 8000, rate)
    soundfile.write(path, samples, rate, **coding)
    return path


def callfriend(root, prefix, language, calls=6, seconds=15, first=4000):
    for n in range(calls):
        call = f"{prefix}_{first + n}"
        sides = [speech(call + side, language, seconds, call + side) for side in "AB"]
        save(root / "data" / ("train", "devtest", "evltest")[n % 3] / f"{call}.sph", np.stack(sides, axis=1))
    write(root / "doc" / "callinfo.tbl", f"{prefix}_{first} PIN=1|\n")
    return root


def lre07_supplement(root, languages, calls=6, seconds=15):
    """`languages` takes folder codes to the synthesiser's languages."""
    for code, language in languages.items():
        for n in range(calls):
            for side in "ab":
                name = f"lre07_tr_{code}_{n + 1:03}_{side}"
                save(root / "data/lre07_tr" / code / f"{name}.sph", speech(name, language, seconds, name))
    return root


def lre96_and_lre03(root):
    for name in ("lid96d1", "lid96e1"):
        folder = root / "data" / name / "test" / "3"
        write(folder / "seg_lang.ndx", "0zz1 english.am.south\n0zz2 mandarin.north\n0zz3 farsi\n")
        for segment, language in (("0zz1", "english"), ("0zz2", "chinese"), ("0zz3", "farsi")):
            save(folder / f"{segment}.sph", speech(name + segment, language, 3, name + segment))
    write(
        root / "docs/LID03_KEY.v3",
        "LID99001 Mandarin ma_4200 B2 3 x F x CFRND\n"
        "LID99002 English 2001 A1 3 x M x SWB1\n"
        "LID99003 Russian ru_4900 A1 3 x M x CFRND\n"
        "LID99004 Farsi fa_4100 A1 3 x M x CFRND\n",  # the real key has rows without a file too
    )
    for segment, language in (("lid99001", "chinese"), ("lid99002", "english"), ("lid99003", "russian")):
        save(root / "data/lid03e1/test/3" / f"{segment}.sph", speech(segment, language, 3, segment))
    return root


def lre05(root):
    write(root / "data/lid05d1/key.txt", "test/3/lid99001.sph IE IE999 A 1\n")
    save(root / "data/lid05d1/test/3/lid99001.sph", speech("lid05d1", "english", 3, "IE999"))
    rows = {
        "lid99001 Mandarin non-tw-accnt,std MA_4200 B 1 3 CF F x x": "chinese",
        "lid99002 English NA AE999 A 1 3 OHSU M x x": "english",
        "lid99003 English NA IE999 B 1 3 OHSU M x x": "english",
        "lid99004 English NA mx_77 B 1 3 MIXER M x x": "english",
    }
    write(root / "data/lid05e1/lid05e_key_v2.txt", "# id language dialect\n" + "\n".join(rows) + "\n")
    for row, language in rows.items():
        save(root / "data/lid05e1/test/3" / f"{row[:8]}.sph", speech(row, language, 3, row))
    return root


def _test_segments(folder, labels, each, longest):
    """Write the audio of a test set, and yield each segment's id, label and nominal duration."""
    rows = [(label, duration) for label in labels for duration in DURATIONS for _ in range(each)]
    for n, (label, duration) in enumerate(rows):
        name = f"seg{n:05}"
        save(folder / f"{name}.sph", speech(name, labels[label], min(duration, longest), name, "test"))
        yield name, label, duration


def lre07_test(root, each=3, longest=15):
    labels = {"english.american": "english", "farsi": "farsi", "chinese.mandarin.taiwan": "chinese"}
    labels |= {"russian": "russian", "french": "spanish"}
    segments = _test_segments(root / "data/test", labels, each, longest)
    rows = [f"{name} {label} x x x {duration}\n" for name, label, duration in segments]
    write(root / "docs/lre07_key.txt", "# segment language\n" + "".join(rows))
    return root


def lre09_test(root, each=3, longest=15):
    labels = {"english_american": "english", "farsi": "farsi", "mandarin": "chinese"}
    labels |= {"russian": "russian", "tamil": "tamil"}
    segments = enumerate(_test_segments(root / "eval", labels, each, longest))
    rows = [f"{name.upper()},{label},x,x,x,{'abX'[n % 3]},{duration}\n" for n, (name, label, duration) in segments]
    write(root / "keys/NIST_LRE09_segment.key.v0.txt", "# segment,language\n" + "".join(rows))
    return root


def lre(root, year, calls=6, seconds=15, each=3):
    """Discs for the year "07" or "09": four targets and one other language, each with so many calls.

    The test set has `each` segments of a language at each nominal duration, none longer than `seconds`.
    """
    callfriend(root / "LDC96S46", "en", "english", calls, seconds, first=4000)
    callfriend(root / "LDC96S50", "fa", "farsi", calls, seconds, first=4100)
    callfriend(root / "LDC96S55", "ma", "chinese", calls, seconds, first=4200)
    lre07_supplement(root / "LDC2009S05", {"rus": "russian"}, calls, seconds)
    if year == "07":
        callfriend(root / "LDC96S48", "fr", "spanish", calls, seconds, first=4300)
        lre07_test(root / "LDC2009S04", each, seconds)
    else:
        callfriend(root / "LDC96S59", "ta", "tamil", calls, seconds, first=4300)
        lre09_test(root / "LDC2014S06", each, seconds)
    return root


def voxlingua107(root, videos=8, seconds=10):
    """The targets de, en and ru, and es for training only. A video has two clips."""
    spoken = {"de": "german", "en": "english", "ru": "russian", "es": "spanish"}
    for code, language in spoken.items():
        for n in range(videos + (3 if code != "es" else 0)):
            part, folder = ("train", root) if n < videos else ("test", root / "dev")
            video = f"-{code}_{n:07}"
            for clip in range(2):
                name = f"{video}__U__S{clip}---0010.000-0020.000"
                save(folder / code / f"{name}.wav", speech(name, language, seconds, video, part), 16000)
    return root


def commonvoice(root, speakers=10, seconds=5):
    """The locales de, en and zh-CN, with the release's own sets. A speaker has two clips."""
    for locale, language in {"de": "german", "en": "english", "zh-CN": "chinese"}.items():
        tables = {"train": [], "dev": [], "test": []}
        for n in range(2 * speakers):
            part = ("test", "dev", "train", "train", "train")[n // 2 % 5]
            name, client = f"common_voice_{locale}_{n}.mp3", f"{locale}{n // 2:032x}"
            samples = speech(name, language, seconds, client, "test" if part == "test" else "train")
            save(root / locale / "clips" / name, samples, 16000)
            tables[part].append(f'{client}\t{name}\t"A quotation that never ends\t2\t0\t{locale}\n')
        tables["validated"] = [row for rows in tables.values() for row in rows]
        for table, rows in tables.items():
            header = "client_id\tpath\tsentence\tup_votes\tdown_votes\tlocale\n"
            write(root / locale / f"{table}.tsv", header + "".join(rows))
    return root


def fleurs(root, clips=6, seconds=8):
    """Three languages, with so many clips in dev and in test, and twice that in train."""
    for code, language in {"de_de": "german", "en_us": "english", "cmn_hans_cn": "chinese"}.items():
        for part, count in {"train": 2 * clips, "dev": clips, "test": clips}.items():
            for n in range(count):
                name = f"{code}{part}{n}"
                samples = speech(name, language, seconds, name, "test" if part == "test" else "train")
                save(root / "data" / code / "audio" / part / f"{1000 + n}.wav", samples, 16000)
            write(root / "data" / code / "audio" / f"{part}.tar.gz", "")
    return root
