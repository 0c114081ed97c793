import io

import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image
from scipy import ndimage
from toys import Spot

import rlxray
from rlxray.robustness.shifts import SHIFTS

FRAMES = np.random.default_rng(0).integers(0, 256, (3, 4, 32, 32), np.uint8)


def test_shifts_with_a_known_answer():
    assert np.array_equal(rlxray.shift(FRAMES, "brightness", 0.2), (FRAMES + 51.0).clip(max=255))
    assert np.array_equal(rlxray.shift(FRAMES, "rotation", 90), np.rot90(FRAMES, axes=(2, 3)))
    assert np.array_equal(
        rlxray.shift(FRAMES, "blur", 2), ndimage.median_filter(FRAMES, (1, 1, 5, 5), mode="nearest")
    )
    halved = (FRAMES + FRAMES.mean((2, 3), keepdims=True)) / 2
    assert abs(rlxray.shift(FRAMES, "contrast", 0.5) - halved).max() <= 0.501


def test_jpeg_equals_pillows():
    frame = ndimage.gaussian_filter(np.moveaxis(FRAMES[0, :3], 0, 2), (1, 1, 0))
    Image.fromarray(frame).save(file := io.BytesIO(), "JPEG", quality=30)
    assert (
        abs(rlxray.shift(frame[None], "jpeg", 0.7)[0] - np.array(Image.open(file), float)).mean()
        < 0.5
    )


def test_a_translation_moves_by_its_strength_in_a_seeded_way():
    spot = np.zeros((1, 1, 40, 40), np.float32)
    spot[..., 20, 20] = 1
    moves = [
        np.subtract(
            ndimage.center_of_mass(rlxray.shift(spot, "translation", 0.1, seed=s)[0, 0]), 20
        )
        for s in (0, 0, 1)
    ]
    assert np.linalg.norm(moves, axis=1) == pytest.approx([4] * 3, abs=0.05)
    assert np.allclose(moves[0], moves[1]) and not np.allclose(moves[0], moves[2], atol=0.1)


@pytest.mark.parametrize("method", SHIFTS)
def test_layout_type_and_range_do_not_matter(method):
    first = rlxray.shift(FRAMES, method)
    assert first.dtype == np.uint8 and not np.array_equal(first, FRAMES)
    assert np.array_equal(np.moveaxis(rlxray.shift(np.moveaxis(FRAMES, 1, 3), method), 3, 1), first)
    space = spaces.Dict(image=spaces.Box(-1, 1, FRAMES.shape[1:]), speed=spaces.Box(0, 1, (2,)))
    floats = rlxray.shift(
        {"image": FRAMES / 127.5 - 1, "speed": np.ones((3, 2))}, method, space=space
    )
    assert abs(127.5 * (floats["image"] + 1) - first).max() <= 0.51
    assert abs(floats["image"]).max() <= 1 and (floats["speed"] == 1).all()
    assert method == "jpeg" or np.array_equal(rlxray.shift(FRAMES, method, 0), FRAMES)


def test_the_wrapper_shifts_each_observation_alike():
    plain, shifted = Spot(None), rlxray.ShiftWrapper(Spot(None), "perspective", 0.1, seed=4)
    clean, seen = ([env.reset()[0], env.step(0)[0]] for env in (plain, shifted))
    assert np.array_equal(seen, rlxray.shift(np.array(clean), "perspective", 0.1, seed=4))


def test_bad_requests():
    with pytest.raises(rlxray.NotApplicable, match="holds none"):
        rlxray.shift(np.ones((3, 4)), "blur")
    with pytest.raises(rlxray.InputError, match="from 0 to 1"):
        rlxray.shift(FRAMES, "jpeg", 50)
