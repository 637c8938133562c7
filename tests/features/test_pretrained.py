import shutil

import numpy as np
import pytest
import torch

from phonetorch import InputError
from phonetorch.features import Pretrained
from phonetorch.features.convolutions import Convolutions

WAVE = np.random.default_rng(0).normal(0, 0.1, 40_000).astype(np.float32)


@pytest.mark.parametrize("stable", [False, True])
def test_layers_are_those_of_the_whole_encoder(tiny_encoder, tmp_path, device, stable):
    import transformers

    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    norm = {"do_stable_layer_norm": stable, "feat_extract_norm": "layer" if stable else "group"}
    whole = transformers.Wav2Vec2Model(
        transformers.AutoConfig.from_pretrained(folder, **norm)
    ).eval()
    whole.save_pretrained(folder)
    inputs = transformers.Wav2Vec2FeatureExtractor()(
        np.pad(WAVE, 200), sampling_rate=16000, return_tensors="pt"
    )
    expected = torch.cat(whole(**inputs, output_hidden_states=True).hidden_states[1:3], -1)
    front_end = Pretrained(encoder=str(folder), layers=[1, 2]).to(device)
    torch.testing.assert_close(front_end(WAVE[None]).cpu(), expected, atol=2e-3, rtol=0)
    assert not front_end.state_dict()
    front_end.average, mean = True, sum(expected.chunk(2, -1)) / 2
    torch.testing.assert_close(front_end(WAVE[None]).cpu(), mean, atol=2e-3, rtol=0)


@pytest.mark.parametrize("samples", [400, 32_079, 32_400, 40_000])
@pytest.mark.parametrize("family", ["wav2vec2", "hubert", "wavlm", "data2vec-audio", "sew"])
@torch.no_grad()
def test_convolutions_in_blocks_equal_the_encoders_own(family, samples):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        family, hidden_size=48, intermediate_size=8, num_hidden_layers=1, conv_bias=True
    )
    config.conv_dim = [8] * len(config.conv_dim)
    whole = transformers.AutoModel.from_config(config).feature_extractor.eval()
    for parameter in whole.parameters():
        parameter.add_(torch.randn_like(parameter), alpha=0.1)
    signal = torch.from_numpy(WAVE[None, :samples]) * 10 + 0.5
    blocks = Convolutions(whole.conv_layers)(signal)
    torch.testing.assert_close(blocks, whole(signal), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    "samples", [1, 319, 320, 7999, 8000, 11_279, 11_280, 11_281, 19_280, 40_000]
)
def test_pieces_give_every_frame_once_and_on_time(tiny_encoder, monkeypatch, samples):
    front_end = Pretrained(encoder=str(tiny_encoder), layers=[1], piece=0.5, overlap=0.1)
    # An encoder that reports the sample at each frame's centre.
    monkeypatch.setattr(
        front_end, "analyse", lambda signal: signal.unfold(0, 400, 320)[:, 200:201].clone()
    )
    expected = np.r_[WAVE[:samples], 0][::320]
    np.testing.assert_array_equal(front_end(WAVE[:samples])[:, 0], expected)


def test_a_changed_encoder_or_a_missing_layer_is_refused(tiny_encoder):
    with pytest.raises(InputError, match="has changed"):
        Pretrained(encoder=str(tiny_encoder), layers=[1], revision="0" * 40)
    with pytest.raises(InputError, match="from 1 to 3"):
        Pretrained(encoder=str(tiny_encoder), layers=[4])
