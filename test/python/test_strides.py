import random

import torch

from gemcut._types import reshaped_strides


def random_factors(rng, primes):
    shape = [1] * rng.randint(1, 4)
    for prime in primes:
        shape[rng.randrange(len(shape))] *= prime
    return tuple(shape)


def test_a_reshape_is_a_view_exactly_where_pytorchs_is():
    rng, views = random.Random(0), 0
    for _ in range(2000):
        primes = rng.choices([2, 3], k=rng.randint(0, 4))
        shape, new_shape = random_factors(rng, primes), random_factors(rng, primes)
        strides = [rng.choice([0, 1, 2, 3, 4, 6, 12]) for _ in shape]
        tensor = torch.arange(2000).as_strided(shape, strides)
        expected = tensor.reshape(new_shape)
        found = reshaped_strides(shape, strides, new_shape)
        assert (found is not None) == (expected.data_ptr() == tensor.data_ptr())
        if found is not None:
            views += 1
            assert torch.equal(tensor.as_strided(new_shape, found), expected)
    assert 500 < views < 1900
