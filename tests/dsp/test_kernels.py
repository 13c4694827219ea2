"""The front end's own loops against numpy."""

import kaldi_native_fbank
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import clips

from samevoice.dsp.filterbanks import centred, filterbanks
from samevoice.dsp.fourier import PowerSpectra
from samevoice.dsp.row_product import RowProduct
from samevoice.dsp.spectra import Analyser


@pytest.mark.parametrize(
    ("length", "hop", "size"), [(200, 80, 256), (400, 160, 512), (512, 320, 512), (1024, 640, 1024)]
)
@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 150])
def test_power_spectra_are_numpy_s(length, hop, size, count):
    samples = np.random.default_rng(count).standard_normal(length + max(0, count - 1) * hop, np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(samples, length)[::hop][:count] * np.hamming(length)
    found = PowerSpectra(np.hamming(length), hop, size).of(samples, count)
    np.testing.assert_allclose(found, np.abs(np.fft.rfft(windows, size)) ** 2, rtol=1e-4, atol=1e-3)


@given(st.integers(1, 140), st.integers(1, 70), st.integers(0, 9))
def test_a_row_product_is_the_matrix_product(columns, inputs, count):
    random = np.random.default_rng(columns)
    weights, rows = np.triu(random.standard_normal((columns, inputs))), random.standard_normal((count, inputs), "f")
    np.testing.assert_allclose(RowProduct(weights).push(rows), rows @ weights.T, atol=1e-4)


def test_a_network_s_input_is_kaldi_s_once_the_mean_is_removed():
    samples, options = clips.audio("linda-call").samples, kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, "hamming", 80
    kaldi = kaldi_native_fbank.OnlineFbank(options)
    kaldi.accept_waveform(16000, 32768 * samples[73:])  # where the analyser's first frame begins
    ours = filterbanks(Analyser(16000).push(samples)[0], 16000)
    theirs = np.array([kaldi.get_frame(n) for n in range(len(ours))])
    sounding = theirs.min(axis=1) > 0
    difference = centred(ours[sounding], "wide") - (theirs[sounding] - theirs[sounding].mean(axis=0))
    assert sounding.sum() > 500
    assert np.abs(difference).mean() < 0.03 * theirs[sounding].std(axis=0).mean()
