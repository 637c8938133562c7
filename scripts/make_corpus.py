"""Synthesise the embedded corpus: Hungarian numbers in 26 voices, with the synthesiser's own times.

    apt-get install espeak-ng
    python scripts/make_corpus.py

It mirrors the corpus of Kocsor, Tóth and Felföldi: 20 training and 6 test speakers, half of them
women, with 52 utterances each at 22,050 Hz.
"""

import ctypes
import ctypes.util

import numpy as np
import soundfile
from scipy import signal

from phonetorch.core.files import write_text
from phonetorch.data.corpus import EMBEDDED
from phonetorch.data.formats.textgrid import TextGrid, Tier, textgrid_text

RATE = 22050
WORDS = """
    nulla egy kettő három négy öt hat hét nyolc kilenc tíz tizen húsz huszon harminc negyven
    ötven hatvan hetven nyolcvan kilencven száz ezer két millió milliárd
""".split()
VOICES = {
    "f": "f1 f2 f3 f4 f5 Annie aunty belinda linda steph Andrea anika Alicia".split(),
    "m": "m1 m2 m3 m4 m5 m6 m7 m8 Michael paul robert david edward".split(),
}
TEST_VOICES = {"f3", "belinda", "Andrea", "m2", "m6", "paul"}
PHONEME_EVENT, SPEED, PITCH, PITCH_RANGE = 7, 1, 3, 4


class Event(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("identifier", ctypes.c_uint),
        ("text_position", ctypes.c_int),
        ("length", ctypes.c_int),
        ("milliseconds", ctypes.c_int),
        ("sample", ctypes.c_int),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


class Synthesiser:
    def __init__(self) -> None:
        self.library = ctypes.CDLL(ctypes.util.find_library("espeak-ng"))
        # Synchronous output, with an event in IPA for each phoneme.
        assert self.library.espeak_Initialize(2, 0, None, 3) == RATE
        arguments = ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.POINTER(Event)
        self.callback = ctypes.CFUNCTYPE(ctypes.c_int, *arguments)(self.receive)
        self.library.espeak_SetSynthCallback(self.callback)

    def receive(self, samples, count, events) -> int:
        self.samples += samples[:count] if count else []
        index = 0
        while events[index].type:
            if events[index].type == PHONEME_EVENT:
                self.onsets.append((events[index].milliseconds / 1000, events[index].name.decode()))
            index += 1
        return 0

    def say(self, text: str, voice: str, speed: float, pitch: float):
        """The waveform, and each phone's start, end and label."""
        assert self.library.espeak_SetVoiceByName(f"hu+{voice}".encode()) == 0
        self.library.espeak_SetParameter(SPEED, round(speed), 0)
        self.library.espeak_SetParameter(PITCH, round(pitch), 0)
        self.samples, self.onsets = [], []
        data = text.encode()
        self.library.espeak_Synth(data, ctypes.c_size_t(len(data) + 1), 0, 1, 0, 1, None, None)
        ends = [time for time, _ in self.onsets[1:]] + [len(self.samples) / RATE]
        phones = [
            (a, b, name) for (a, name), b in zip(self.onsets, ends, strict=True) if name and b > a
        ]
        return np.array(self.samples) / 32768, phones


def record(synthesiser: Synthesiser, voice: str, rng: np.random.Generator):
    """One speaker's session: every word twice, through one microphone, in one room's noise."""
    speed, pitch = rng.uniform(135, 185), rng.uniform(35, 65)
    parts, words, phones, now = [], [], [], 0
    for word in rng.permutation(2 * WORDS):
        wave, own = synthesiser.say(
            word, voice, speed * rng.uniform(0.88, 1.12), pitch + rng.uniform(-8, 8)
        )
        pause = np.zeros(round(rng.uniform(0.08, 0.16) * RATE))
        start = (now + len(pause)) / RATE
        own = [(round(start + a, 4), round(start + b, 4), label) for a, b, label in own]
        phones += own
        words.append((own[0][0], own[-1][1], str(word)))
        parts += [pause, wave * 10 ** rng.uniform(-0.15, 0.15)]
        now += len(pause) + len(wave)
    wave = np.concatenate([*parts, np.zeros(RATE // 10)])
    band = rng.uniform(60, 250), rng.uniform(5500, 10000)
    wave = signal.sosfilt(signal.butter(2, band, "bandpass", fs=RATE, output="sos"), wave)
    wave = signal.lfilter([1, rng.uniform(-0.5, 0.5)], 1, wave)
    noise = signal.lfilter([1], [1, -rng.uniform(0, 0.9)], rng.standard_normal(len(wave)))
    wave += noise * wave.std() / noise.std() * 10 ** (-rng.uniform(15, 30) / 20)
    return 0.8 * wave / np.abs(wave).max(), words, phones


def tier(name: str, items: list, duration: float) -> Tier:
    filled, now = [], 0.0
    for item in [*items, (duration, duration, "")]:
        filled += [(now, item[0], "")] * (item[0] > now) + [item]
        now = item[1]
    return Tier(name, 0.0, duration, filled[:-1])


def main() -> None:
    synthesiser, rng, speakers = Synthesiser(), np.random.default_rng(2001), ["speaker\tsex"]
    entries: set[str] = set()
    for sex, voices in VOICES.items():
        for number, voice in enumerate(voices, 1):
            name = f"{sex}{number:02}"
            wave, words, phones = record(synthesiser, voice, rng)
            stem = EMBEDDED / ("test" if voice in TEST_VOICES else "train") / name / "numbers"
            duration = len(wave) / RATE
            tiers = [tier("words", words, duration), tier("phones", phones, duration)]
            write_text(stem.with_suffix(".TextGrid"), textgrid_text(TextGrid(0.0, duration, tiers)))
            with soundfile.SoundFile(
                stem.with_suffix(".ogg"), "w", RATE, 1, compression_level=0.85
            ) as file:
                # libsndfile's Vorbis encoder overflows its stack on one large write.
                for second in np.array_split(wave, round(duration)):
                    file.write(second)
            for start, end, word in words:
                own = (label for a, _, label in phones if start <= a < end)
                entries.add(f"{word}\t{' '.join(own)}\n")
            speakers.append(f"{name}\t{sex}")
    write_text(EMBEDDED / "lexicon.txt", "".join(sorted(entries)))
    write_text(EMBEDDED / "speakers.tsv", "\n".join(speakers) + "\n")


if __name__ == "__main__":
    main()
