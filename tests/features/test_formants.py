import numpy as np
import pytest
import torch
from scipy import signal

from benchmarks.formants import gross_errors, measured_by_hand, ours
from phonetorch.features import Formants
from phonetorch.features.lpc import resonances

MAN, CHILD = (660, 1700, 2400, 3400, 4400), (420, 2900, 3700, 4900, 6200)


def vowel(formants, pitch, rate, seconds=0.5):
    """Pulses through a cascade of resonators, at the level at which audio is read."""
    wave = np.diff(np.floor(np.arange(int(48000 * seconds)) * pitch / 48000))
    wave = signal.lfilter([1], [1, -0.98], wave - wave.mean())
    for hertz in (*formants, *(formants[-1] * np.array([1.22, 1.44, 1.66, 1.88]))):
        pole = np.exp((2j * np.pi * hertz - np.pi * (50 + hertz / 30)) / 48000)
        wave = signal.lfilter([abs(1 - pole) ** 2], np.poly([pole, pole.conjugate()]).real, wave)
    wave = signal.resample_poly(wave, rate, 48000)
    return 0.1 * wave / wave.std()


@pytest.mark.parametrize(
    ("formants", "pitch", "rate"),
    [
        (MAN, 110, 8000),
        (MAN, 110, 16000),
        (MAN, 75, 22050),
        (CHILD, 210, 16000),
        (CHILD, 210, 22050),
    ],
)
def test_a_synthetic_vowel_is_measured_with_no_ceiling_given(device, formants, pitch, rate):
    frames = Formants(sample_rate=rate).to(device)(vowel(formants, pitch, rate))
    *found, f0, intensity, voicing = frames[15:35].median(0).values.tolist()
    assert found[:3] == pytest.approx(formants[:3], rel=0.05)
    assert all(10 < width < 400 for width in found[3:])
    assert f0 == pytest.approx(pitch, rel=0.01)
    assert intensity == pytest.approx(70, abs=0.5) and voicing > 0.85


def test_noise_is_not_voiced():
    noise = np.random.default_rng(0).normal(0, 0.1, 16000)
    assert Formants(measures=["voicing"])(noise).median() < 0.45


def test_the_poles_are_numpys_roots():
    rng = np.random.default_rng(0)
    angles = (np.arange(5) + rng.uniform(0.15, 0.85, (200, 5))) * np.pi / 5
    poles = rng.uniform(0.8, 0.99, (200, 5)) * np.exp(1j * angles)
    predictors = np.array([-np.poly([*own, *own.conj()]).real[1:] for own in poles])
    found, radii = (x.T.numpy() for x in resonances(torch.from_numpy(predictors.T).float()))
    found = np.take_along_axis(radii * np.exp(1j * found), found.argsort(1), 1)
    assert (np.abs(found - poles).max(1) < 1e-3).mean() > 0.98


def test_frames_do_not_depend_on_what_lies_beside_the_recording():
    waves = np.array([vowel(MAN, 110, 16000), vowel(CHILD, 250, 16000)])
    torch.testing.assert_close(Formants()(waves)[1], Formants()(waves[1]), rtol=1e-2, atol=0.01)


def test_few_of_hillenbrands_formants_are_off_by_a_tenth(corpora):
    utterances, truth = measured_by_hand(corpora / "hillenbrand", half=1)
    assert gross_errors(ours(utterances), truth).max() < 0.026
