import kaldi_native_fbank as kaldi
import librosa
import numpy as np
import pytest
import pywt
import soundfile
import soxr
import torch
import torchaudio
from scipy import fft, linalg, signal
from scipy.special import boxcox

from phonetorch.features import DWT, FBLE, LPCC, MFCC, PLP, MellinMFCC, MellinPLP
from phonetorch.features.scale_transform import mellin_matrix
from phonetorch.features.scales import SCALES
from tests.recordings import speak

WAVE = speak(["aa", "s", "iy", "m"])[0]


def windowed(front_end, wave=WAVE):
    padded = np.pad(wave.astype(float), front_end.size // 2)
    emphasised = signal.lfilter([1, -front_end.preemphasis], 1, padded)
    frames = librosa.util.frame(
        emphasised, frame_length=front_end.size, hop_length=front_end.step, axis=0
    )
    return frames * np.hamming(front_end.size)


def power(front_end):
    return np.abs(np.fft.rfft(windowed(front_end), front_end.n_fft)) ** 2 + 1e-8


def all_pole_cepstrum(lags, count):
    """By SciPy's Toeplitz solver and the log spectrum, with neither of our recursions."""
    a = linalg.solve_toeplitz(lags[:-1], lags[1:])
    log_spectrum = np.log(
        (lags[0] - a @ lags[1:]) / np.abs(np.fft.rfft(np.r_[1, -a], 1 << 14)) ** 2
    )
    return np.fft.irfft(log_spectrum)[:count]


def ours(front_end, device):
    return front_end.to(device)(WAVE[None])[0].cpu().numpy()


@pytest.mark.parametrize("settings", [{}, {"sample_rate": 22050, "order": 10, "coefficients": 20}])
def test_lpcc_matches_scipy(device, settings):
    lpcc = LPCC(**settings)
    lags = librosa.autocorrelate(windowed(lpcc), max_size=lpcc.order + 1)
    lags[:, 0] = (lags[:, 0] + 1e-8) * (1 + 1e-6)
    expected = [all_pole_cepstrum(row, lpcc.coefficients) for row in lags]
    np.testing.assert_allclose(ours(lpcc, device), expected, atol=2e-3)


def test_mfcc_matches_librosa(device):
    mel = librosa.feature.melspectrogram(
        S=power(MFCC()).T, sr=16000, n_mels=40, fmin=20, htk=True, norm=None
    )
    np.testing.assert_allclose(
        ours(MFCC(), device), librosa.feature.mfcc(S=np.log(mel), n_mfcc=17).T, atol=2e-3
    )


def test_mfcc_is_close_to_kaldis_whose_triangles_are_straight_in_mel(device):
    options = kaldi.MfccOptions()
    options.num_ceps, options.use_energy, options.cepstral_lifter, options.mel_opts.num_bins = (
        17,
        False,
        0,
        40,
    )
    options.frame_opts.dither, options.frame_opts.remove_dc_offset = 0, False
    options.frame_opts.window_type = "hamming"
    computer = kaldi.OnlineMfcc(options)
    computer.accept_waveform(16000, np.pad(WAVE, 200).tolist())
    expected = np.array([computer.get_frame(i) for i in range(computer.num_frames_ready)])
    assert np.abs(ours(MFCC(), device) - expected).mean() < 0.1


def test_fble_matches_filters_drawn_by_numpy(device):
    hertz = np.fft.rfftfreq(512, 1 / 16000)
    corners = 600 * np.sinh(np.linspace(0, np.arcsinh(8000 / 600), 26))
    filters = np.array([np.interp(hertz, corners[i : i + 3], [0, 1, 0]) for i in range(24)])
    np.testing.assert_allclose(ours(FBLE(), device), np.log(power(FBLE()) @ filters.T), atol=2e-3)


def test_plp_matches_hermanskys_equations(device):
    barks = 6 * np.arcsinh(np.fft.rfftfreq(512, 1 / 16000) / 600)
    bands = []
    for centre in np.linspace(0, barks[-1], 21):
        d, omega = barks - centre, 2 * np.pi * 600 * np.sinh(centre / 6)
        masking = np.select([d < -0.5, d > 0.5], [10 ** (d + 0.5), 10 ** (-2.5 * (d - 0.5))], 1)
        loudness = (omega**2 + 56.8e6) * omega**4 / ((omega**2 + 6.3e6) ** 2 * (omega**2 + 0.38e9))
        bands.append((loudness * power(PLP()) @ masking) ** 0.33)
    bands[0], bands[-1] = bands[1], bands[-2]
    expected = [all_pole_cepstrum(lags, 13) for lags in fft.irfft(np.transpose(bands))[:, :13]]
    np.testing.assert_allclose(ours(PLP(), device), expected, atol=2e-3)


def test_plps_all_pole_model_matches_diffsptk():
    diffsptk = pytest.importorskip("diffsptk")
    plp = PLP()
    loudness = (torch.from_numpy(power(plp)) @ plp.projection.double().T) ** 0.33
    predictor = diffsptk.functional.levdur(torch.fft.irfft(loudness)[:, :13], eps=0)
    expected = diffsptk.functional.mgc2mgc(predictor, 12, in_gamma=-1, in_norm=True, in_mul=True)
    # SPTK's c0 is the log of the gain, and ours that of its square.
    expected[:, 0] *= 2
    np.testing.assert_allclose(ours(plp, "cpu"), expected, atol=2e-3)


@pytest.mark.parametrize("order", [1, 2])
def test_deltas_match_torchaudio(device, order):
    found = MFCC(deltas=order).to(device)(np.stack([WAVE, WAVE[::-1]])).mT
    expected = torchaudio.functional.compute_deltas(found[:, -34:-17].cpu())
    torch.testing.assert_close(found[:, -17:].cpu(), expected, atol=1e-4, rtol=0)


def test_octave_wavelet_energies_match_pywavelets(device):
    dwt = DWT(moments=4, levels=5, splits=0)
    frames = np.pad(windowed(dwt), [(0, 0), (0, 112)])
    energies = [
        (band**2).sum(1) for band in pywt.swt(frames, "db4", 5, trim_approx=True, norm=True)
    ]
    np.testing.assert_allclose(one_sided(dwt, device), np.transpose(energies), rtol=2e-3, atol=1e-9)


def test_wavelet_packet_energies_are_pywavelets_averaged_over_shifts(device):
    dwt = DWT(moments=6, levels=3, splits=2)
    frame = np.pad(windowed(dwt)[15], (0, 112))
    packets = [pywt.WaveletPacket(np.roll(frame, k), "db6", "periodization") for k in range(8)]
    energies = [
        [(node.data**2).sum() for node in packet.get_level(3, "freq")] for packet in packets
    ]
    np.testing.assert_allclose(one_sided(dwt, device)[15], np.mean(energies, 0), rtol=2e-3)


def one_sided(dwt, device):
    """Our sums run over half the spectrum, and count its two ends in full."""
    ends = power(dwt)[:, [0, -1]] @ dwt.projection[:, [0, -1]].numpy().T
    return (2 * np.exp(ours(dwt, device)) - ends) / 512


def test_the_mellin_transform_matches_librosa(device):
    x = np.random.default_rng(0).random((3, 64))
    x[:, -1] = 0
    expected = librosa.fmt(x, n_fmt=128, kind="linear", t_min=1.0)
    points = torch.from_numpy(np.geomspace(1, 64, 129, endpoint=False)[:-1]).to(device)
    found = torch.from_numpy(x + 0j).to(device) @ mellin_matrix(64, points, points.sqrt() / 128).T
    np.testing.assert_allclose(found.cpu(), expected, atol=1e-8)


def vowel(formants, stretch):
    """The impulse response of an envelope, repeated slowly enough to fill a frame alone."""
    hertz = np.fft.rfftfreq(1600, 1 / 16000)
    envelope = 0.03 + sum(
        np.exp(-0.5 * ((hertz / stretch - f) / (60 + f / 12)) ** 2) for f in formants
    )
    return np.fft.irfft(envelope).astype(np.float32)[(np.arange(3200) - 1600) % 1600]


@pytest.mark.parametrize("stretch", [0.8, 0.9, 1.12, 1.25])
@pytest.mark.parametrize("mellin", [MellinMFCC, MellinPLP])
def test_stretching_an_envelope_barely_moves_mellin_features_and_clearly_moves_mfcc(
    mellin, stretch
):
    def movement(front_end, columns):
        here, moved = (front_end(vowel((800, 1300, 2000), s))[10, columns] for s in (1, stretch))
        return (here - moved).norm() / here.norm()

    steady = movement(mellin(preemphasis=0, phase=False), slice(1, 13))
    plain = movement(MFCC(preemphasis=0), slice(1, 13))
    # PLP's envelope is smoothed on the Bark scale, which a stretch does not preserve.
    assert steady < (0.25 if mellin is MellinMFCC else 0.35) and plain > 1.75 * steady


@pytest.mark.parametrize("stretch", [0.8, 1.25])
def test_the_scale_transforms_magnitudes_ignore_a_stretch(stretch):
    points, axis = torch.from_numpy(np.geomspace(1, 999, 2000)), np.arange(1000)
    matrix = mellin_matrix(1000, points, points.sqrt()).numpy()
    here, moved = (
        abs(matrix @ sum(np.exp(-(((axis / s - f) / 30) ** 2)) for f in (200, 450))) / s**0.5
        for s in (1, stretch)
    )
    assert np.linalg.norm(here - moved) < 0.001 * np.linalg.norm(here)


@pytest.mark.parametrize("power", [0.0, 0.3])
def test_mellin_features_with_phase_are_the_envelopes_cosine_series(power):
    front_end = MellinMFCC(power=power, coefficients=17)
    logs = front_end.grid.log()

    def envelope(logs):
        return torch.sin(2.5 * logs) + 0.3 * logs

    for number in 2, 12, 14:
        places = (np.arange(400) + 0.5) / 400
        read = torch.tensor(np.log(120) + places * np.log(7600 / 120) + SCALES[number])
        level = np.log(64 * envelope(read).exp().mean().item())
        expected = fft.dct(boxcox((envelope(read) - level).exp().numpy(), power) + level)[:17] / 800
        [found] = front_end._scaled((front_end.basis @ envelope(logs).float())[None], number)
        np.testing.assert_allclose(found, expected, atol=0.01)


def test_a_gain_moves_only_the_first_mellin_coefficient():
    wave, front_end = torch.randn(8000, generator=torch.Generator().manual_seed(0)), MellinMFCC()
    change = front_end(wave) - front_end(wave / 10)
    expected = (np.log(100) * torch.eye(13)[0]).expand_as(change)
    torch.testing.assert_close(change, expected, atol=5e-3, rtol=0)


@pytest.mark.parametrize("steps", [-5, 4])
def test_a_voice_that_is_played_faster_gets_a_larger_scale(corpora, steps):
    paths = sorted((corpora / "librispeech/test/6848").glob("*.flac"))[:2]
    wave, front_end = (
        np.concatenate([soundfile.read(p, dtype="float32")[0] for p in paths]),
        MellinMFCC(),
    )

    def number(wave):
        values, lengths = front_end.stream([[torch.from_numpy(wave)]])
        return int(
            front_end.scales(
                front_end.scales.sample(values, lengths, torch.zeros(len(values), dtype=int))
            )
        )

    faster = soxr.resample(wave, 16000 * np.exp(steps / 40), 16000)
    assert number(faster) - number(wave) == pytest.approx(steps, abs=1)
