"""Small synthetic recordings and label files for the tests."""

import numpy as np
import soundfile
from scipy import signal

from phonetorch import read_corpus

FORMANTS = {
    "aa": (750, 1200),
    "iy": (300, 2300),
    "uw": (330, 850),
    "m": (250, 1500),
    "s": (5000, 6500),
}
SEGMENTS = [(0.1, 0.2, "aa"), (0.2, 0.35, "iy"), (0.5, 0.625, "s")]


def speak(labels, seed=0, rate=16000):
    """A waveform of these phones between two pauses, and their segments."""
    rng = np.random.default_rng(seed)
    scale, period = rng.uniform(0.93, 1.07), round(rate / rng.uniform(100, 200))
    parts, segments, now = [np.zeros(rate // 10)], [], 0.1
    for label in labels:
        seconds = int(rng.integers(8, 14)) / 100
        count = round(seconds * rate)
        wave = (
            rng.standard_normal(count) if label == "s" else 1.0 * (np.arange(count) % period == 0)
        )
        bands = [min(f * scale, 0.45 * rate) for f in FORMANTS[label]]
        wave = sum(signal.lfilter(*signal.iirpeak(f, f / 120, fs=rate), wave) for f in bands)
        parts.append(0.1 * wave / wave.std())
        segments.append((round(now, 3), round(now + seconds, 3), label))
        now += seconds
    wave = np.concatenate([*parts, np.zeros(rate // 10)])
    return (wave + 1e-3 * rng.standard_normal(len(wave))).astype(np.float32), segments


def write(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def write_audio(path, wave=None, rate=16000, **format):
    path.parent.mkdir(parents=True, exist_ok=True)
    wave = (
        np.random.default_rng(list(str(path)[-20:].encode())).normal(0, 0.1, rate)
        if wave is None
        else wave
    )
    soundfile.write(path, wave, rate, **format)
    return path


def short_textgrid(tiers, end=1.0):
    """`tiers` maps names to segments. Gaps become blank intervals."""
    lines = [
        'File type = "ooTextFile"',
        'Object class = "TextGrid"',
        "",
        0,
        end,
        "<exists>",
        len(tiers),
    ]
    for name, segments in tiers.items():
        intervals, now = [], 0
        for a, b, label in segments:
            intervals += [(now, a, "")] * (a > now) + [(a, b, label)]
            now = b
        intervals += [(now, end, "")] * (end > now)
        lines += ['"IntervalTier"', f'"{name}"', 0, end, len(intervals)]
        for a, b, label in intervals:
            lines += [a, b, '"' + label.replace('"', '""') + '"']
    return "\n".join(map(str, lines)) + "\n"


def write_pair(stem, segments=SEGMENTS):
    """A second of noise beside a TextGrid."""
    write(stem.with_name(f"{stem.name}.TextGrid"), short_textgrid({"phones": segments}))
    return write_audio(stem.with_name(f"{stem.name}.wav"))


def write_corpus(root, speakers, repeats=4, rename=lambda label: label, first_seed=0):
    """One recording for each speaker's folder, in which every phone comes `repeats` times."""
    for seed, speaker in enumerate(speakers, first_seed):
        labels = np.random.default_rng(seed).permutation(list(FORMANTS) * repeats)
        wave, segments = speak(labels.tolist(), seed)
        words = [(a, b, f"word{i % 4}") for i, (a, b, _) in enumerate(segments)]
        tiers = {"words": words, "phones": [(a, b, rename(label)) for a, b, label in segments]}
        write_audio(root / speaker / "take.wav", wave)
        write(root / speaker / "take.TextGrid", short_textgrid(tiers, len(wave) / 16000))
    return root


WORDS = {"see": "s iy", "moo": "m uw", "mas": "m aa s", "ami": "aa m iy", "sumi": "s uw m iy"}


def say(words, seed):
    """A waveform of these of the `WORDS`, with a pause after every third, and its phones."""
    waves, phones = [], []
    for first in range(0, len(words), 3):
        labels = " ".join(WORDS[word] for word in words[first : first + 3]).split()
        wave, own = speak(labels, 1000 * seed + first)
        now = sum(map(len, waves)) / 16000
        phones += [(round(a + now, 3), round(b + now, 3), label) for a, b, label in own]
        waves.append(wave)
    return np.concatenate(waves), phones


def write_transcribed(root, speakers, takes=4):
    """Audio beside transcripts, and a lexicon. Returns each recording's phones by its stem."""
    write(root / "lexicon.txt", "".join(f"{word} {phones}\n" for word, phones in WORDS.items()))
    truth = {}
    for seed, stem in enumerate(f"{name}/{take}" for name in speakers for take in range(takes)):
        # No word starts with the phone that ends the one before it.
        order = np.random.default_rng(seed).permutation(["see", "moo", "sumi"]).tolist()
        words = [order[0], "mas", "ami", order[1], "ami", order[2]]
        wave, truth[stem] = say(words, seed)
        write_audio(root / f"{stem}.wav", wave)
        write(root / f"{stem}.txt", " ".join(words))
    return truth


def triples(utterance):
    return [(round(s.start, 9), round(s.end, 9), s.label) for s in utterance.segments]


def write_coded(root, speakers, every=2, repeats=16):
    """The tier "code" has the tokens of aa and uw. Some keep their label, and the rest read "?".

    Returns each speaker's true labels.
    """
    truth, rows = {}, ["speaker,age"]
    for seed, speaker in enumerate(speakers):
        rng = np.random.default_rng(seed)
        tokens = rng.choice(["aa", "uw"], repeats, p=[0.6, 0.4]).tolist()
        wave, phones = speak([x for token in tokens for x in (rng.choice(["s", "m"]), token)], seed)
        code = [(a, b, "?" if i % every else x) for i, (a, b, x) in enumerate(phones[1::2])]
        write_audio(root / speaker / "take.wav", wave)
        grid = short_textgrid({"phones": phones, "code": code}, len(wave) / 16000)
        write(root / speaker / "take.TextGrid", grid)
        truth[speaker] = tokens
        rows.append(f"{speaker},{'old' if seed % 2 else 'young'}")
    write(root / "speakers.csv", "\n".join(rows))
    return truth


def write_measured(path, corpus):
    """A table of its segments. `tilt` tells their classes apart, unless it is missing, and `noise`
    does not."""
    rng, rows = np.random.default_rng(0), ["audio,start,end,label,speaker,tilt,noise"]
    for u, s in read_corpus(corpus).rows:
        tilt = 3 * list(FORMANTS).index(s.label) + rng.normal(0, 0.3)
        tilt = rng.choice(["NA", "", "--undefined--"]) if rng.random() < 0.1 else f"{tilt:.3f}"
        rows.append(f"{u.audio},{s.start},{s.end},{s.label},{u.speaker},{tilt},{rng.normal():.3f}")
    return write(path, "\n".join(rows))
