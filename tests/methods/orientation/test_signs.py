from itertools import combinations, product

import numpy as np
import pytest

from vascdask.graph import polylines
from vascdask.methods.orientation.signs import Energy, marginals, minimise, minimise_pairs

COUNT = 9
EVERY = np.array(list(product([False, True], repeat=COUNT)))


def pair_energy(unary, pairs, costs):
    return Energy(unary, 2 * np.arange(len(pairs) + 1), pairs.ravel(), costs.ravel())


def random_energy(terms, rng):
    sizes = np.array([len(term) for term in terms])
    costs = rng.normal(size=(1 << sizes).sum())
    return Energy(rng.normal(size=COUNT), polylines.offsets_of(sizes), np.concatenate(terms), costs)


def tree_energy(rng):
    names = rng.permutation(COUNT)
    return random_energy([np.sort(names[term]) for term in ([0, 1, 2], [2, 3], [1, 4, 5, 6], [2, 7, 8])], rng)


def submodular_energy(rng):
    pairs = np.array([pair for pair in combinations(range(COUNT), 2) if rng.random() < 0.5])
    return pair_energy(rng.normal(size=COUNT), pairs, rng.random((len(pairs), 4)) * (0, 0.6, 0.6, 0))


def total(energy, states):
    return energy.unary @ states + energy.term_costs(states).sum(dtype=float)


def exact(energy):
    return np.array([total(energy, states) for states in EVERY])


@pytest.mark.parametrize("make", [tree_energy, submodular_energy])
@pytest.mark.parametrize("seed", range(10))
def test_trws_finds_the_minimum_where_its_relaxation_is_tight(make, seed):
    energy = make(np.random.default_rng(seed))
    states, bounds = minimise(energy, 200)
    assert total(energy, states) == pytest.approx(exact(energy).min())
    assert bounds[-1] == pytest.approx(total(energy, states), abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_the_bound_never_falls_nor_passes_the_minimum_on_frustrated_loops(seed):
    rng = np.random.default_rng(seed)
    energy = random_energy([np.sort(rng.choice(COUNT, rng.integers(2, 5), replace=False)) for _ in range(14)], rng)
    bounds = minimise(energy, 50)[1]
    assert len(bounds) > 2
    assert np.diff(bounds).min() >= -1e-9
    assert bounds[-1] <= exact(energy).min() + 1e-6


@pytest.mark.parametrize("seed", range(10))
def test_pairs_alone_give_the_same_states_and_bounds_as_general_terms(seed):
    rng = np.random.default_rng(seed)
    pairs = rng.permutation([pair for pair in combinations(range(40), 2) if rng.random() < 0.1])
    terms = rng.normal(size=42), pairs, rng.normal(size=(len(pairs), 4))
    (states, bounds), expected = minimise_pairs(*terms, 30), minimise(pair_energy(*terms), 30)
    assert states.tolist() == expected[0].tolist()
    np.testing.assert_allclose(bounds, expected[1])


def test_ties_are_broken_consistently():
    terms = np.zeros(3), np.array([[0, 1], [1, 2]]), np.array([[1.0, 0, 0, 1]] * 2)
    energy = pair_energy(*terms)
    assert total(energy, minimise(energy, 10)[0]) == total(energy, minimise_pairs(*terms, 10)[0]) == 0


def test_marginals_are_exact_on_a_tree():
    energy = tree_energy(np.random.default_rng(0))
    expected = np.average(EVERY, axis=0, weights=np.exp(-exact(energy)))
    np.testing.assert_allclose(marginals(energy, 20), expected, atol=1e-3)
