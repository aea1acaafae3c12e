from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct
from torch.nn import functional

from regard.teaching import strategies
from regard.teaching.discovery import ConceptNet, choose_concepts, discover
from regard.teaching.learners import NeighborLearner
from regard.teaching.lookahead import look_ahead
from regard.teaching.plda import fit_plda, teaching_scores
from regard.teaching.pool import Pool, pool_and_test
from regard.teaching.questions import AnswerModel
from regard.teaching.simulation import LEARNERS, lesson_sizes, simulate
from regard.teaching.strategies import STRATEGIES, User, choose
from regard.teaching.users import merging_users, with_lapses


@pytest.fixture(scope="module")
def pool(concepts):
    return Pool(concepts, pool_and_test(concepts.catalog)[0])


@pytest.fixture(scope="module")
def user(pool):
    labels = merging_users(pool.concepts.catalog)[0, pool.rows]
    return User(pool.model.fit(pool.model.expert, np.arange(len(pool))[None], labels[None])[0], labels)


def torch_logits(model, omega):
    evidence, hidden_bias, weights, bias = map(torch.tensor, vars(model).values())
    return (evidence @ omega + hidden_bias).relu() @ weights.T + bias


@pytest.mark.parametrize("paper", [False, True])
def test_evidence_times_expertise_is_the_network_on_scaled_scores(paper):
    torch.manual_seed(0)
    net, grids, omega = (
        ConceptNet(torch.randn(5, 7), torch.zeros(7), 6, 3, paper=paper),
        torch.randn(4, 6, 7),
        torch.rand(5),
    )
    scaled = omega * net.scores(grids)
    expected = net.mapping(scaled.flatten(1) if paper else scaled.mean(dim=1))
    torch.testing.assert_close(net.evidence(grids) @ omega + net.mapping.bias, expected)


@pytest.mark.parametrize("preset", [None, "paper"])
def test_concepts_follow_the_model(planted, preset):
    activations = planted[0]
    if preset:  # with weights for each position, it cannot learn a pattern that moves from so few images
        activations = replace(activations, grids=activations.grids + activations.grids.max((1, 2), keepdims=True))
    found = discover(activations, 8, preset=preset)
    assert found.agrees(found.catalog.rows("test")).mean() > 0.95
    np.testing.assert_allclose(np.linalg.norm(found.vectors, axis=1), 1, rtol=1e-5)


def test_a_class_s_main_concept_peaks_where_its_direction_was_planted(planted, concepts):
    catalog, rows = concepts.catalog, concepts.catalog.rows("train")
    for label, concept in enumerate(concepts.effects(rows).argmax(axis=0)):
        top = concepts.top_images(concept, rows, 5)
        assert (catalog.labels[top] == label).all() and len(set(catalog.groups[top])) == 5
        down, across = np.floor(concepts.places[top, concept] * [3, 4]).T
        assert (down * 4 + across == planted[1][top]).all()


def test_test_images_do_not_touch_the_concepts_or_their_number(planted, monkeypatch):
    monkeypatch.setattr("regard.teaching.discovery.COUNTS", (2, 8))
    grids = planted[0].grids.copy()
    grids[planted[0].catalog.rows("test")] = 0
    (first, table), (second, same) = choose_concepts(planted[0]), choose_concepts(replace(planted[0], grids=grids))
    assert table.equals(same) and table["kept"].tolist() == [False, True]
    np.testing.assert_array_equal(first.vectors, second.vectors)


@pytest.mark.parametrize("count", [3, 70])
def test_fitting_matches_torch_s_adam(pool, user, count):
    model, labels = pool.model.on(np.arange(count)), user.labels[:count]
    omega = torch.full((16,), 0.7, requires_grad=True)
    optimizer, batches = torch.optim.Adam([omega], 0.01), -(-count // 32)
    for step in range(40 * batches):
        batch = slice(step % batches, None, batches)
        optimizer.zero_grad()
        functional.cross_entropy(torch_logits(model, omega)[batch], torch.tensor(labels[batch])).backward()
        optimizer.step()
        omega.data.clamp_(0, 1)
    found = model.fit(np.full(16, 0.7), np.arange(count)[None], labels[None])[0]
    np.testing.assert_allclose(found, omega.detach(), atol=2e-3)


@given(st.lists(st.lists(st.tuples(st.integers(0, 159), st.integers(0, 3)), max_size=40), min_size=1, max_size=4))
def test_users_in_one_batch_are_fitted_as_they_are_alone(pool, people):
    padded = np.array([[*each, *[(-1, 0)] * (40 - len(each))] for each in people])
    together = pool.model.fit(pool.model.expert, padded[..., 0], padded[..., 1])
    assert ((together >= 0) & (together <= 1)).all()
    for each, expertise in zip(people, together, strict=True):
        rows, labels = np.array(each, int).reshape(-1, 2).T
        np.testing.assert_array_equal(pool.model.fit(pool.model.expert, rows[None], labels[None])[0], expertise)


def test_published_scores_match_their_equations(pool, user):
    omega = torch.tensor(user.expertise, requires_grad=True)
    plain, masked = (
        torch_logits(m.on(pool.rows), omega) for m in (pool.concepts.user_model, pool.concepts.masked_model)
    )

    def length(logits):
        losses = -logits.log_softmax(dim=0)
        return sum((-loss).exp() * torch.autograd.grad(loss, omega, retain_graph=True)[0].norm() for loss in losses)

    features = torch.tensor(pool.concepts.catalog.features[pool.rows])
    for at in (0, 1, 2, 7):
        label, egl = pool.predicted[at], length(masked[at])
        expected = {
            "hypercorrection": plain[at].softmax(0)[label] - masked[at].softmax(0)[label],
            "most-wrong": -plain[at].softmax(0)[label],
            "egl": egl,
            "egl-shift": egl - length(plain[at]),
            "density-weighted": egl * functional.cosine_similarity(features, features[at]).mean(),
        }
        for name, value in expected.items():
            assert strategies.SCORES[name](pool, user)[at] == pytest.approx(value.item(), abs=1e-4), name


def test_plda_recovers_the_variance_between_classes_and_scores_by_bayes_rule():
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(400), 20)
    points = (random.normal(size=(400, 2)) * [1, 3])[labels] + random.normal(size=(8000, 2))
    latent, psi = fit_plda(points @ [[2, 1], [-1, 5]] + 7, labels)
    np.testing.assert_allclose(psi, [1, 9], rtol=0.15)
    # Two images of one class are jointly normal, and the score is the density of the second given the first.
    pair = multivariate_normal(cov=np.kron(np.ones((2, 2)), np.diag(psi)) + np.eye(4))
    joint = pair.logpdf([[*latent[3], *other] for other in latent[:20]]).mean()
    expected = joint - multivariate_normal(cov=np.diag(psi + 1)).logpdf(latent[3])
    assert teaching_scores(latent, psi, labels)[3] == pytest.approx(expected)


def test_look_ahead_without_a_shortlist_is_the_exact_greedy_choice(pool, user):
    def worth(rows):
        taught = pool.model.fit(user.expertise, np.array([rows]), pool.predicted[None, rows])[0]
        return pool.model.beliefs(taught)[np.arange(len(pool)), pool.predicted].mean()

    first, second = look_ahead(pool, user.expertise, 2, shortlist=len(pool))
    assert worth([first]) == pytest.approx(max(worth([at]) for at in range(len(pool))), abs=1e-6)
    best = max(worth([first, at]) for at in range(len(pool)) if at != first)
    assert worth([first, second]) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_longer_lesson_continues_a_shorter_one_without_repeats(pool, user, strategy):
    short, whole = (choose(strategy, pool, user, count, np.random.default_rng(0)) for count in (5, len(pool)))
    assert sorted(whole) == list(range(len(pool))) and whole[:5].tolist() == short.tolist()
    constant = User(user.expertise, np.zeros(len(pool), int))
    assert len(choose(strategy, pool, constant, 3, np.random.default_rng(0))) == 3


def test_the_answer_model_is_a_gaussian_process(pool, user):
    model, asked = AnswerModel(pool), pool.rows[:15]
    residuals = np.eye(4)[user.labels[:15]] - model._prior[asked]
    process = GaussianProcessRegressor(DotProduct(0, "fixed"), alpha=0.4**2).fit(model._features[asked], residuals)
    expected = model._prior + process.predict(model._features)
    np.testing.assert_allclose(model.leanings(asked, user.labels[:15]), expected, atol=1e-6)


def test_the_neighbor_learner_repeats_the_nearest_example(concepts):
    catalog = concepts.catalog
    rows, test = pool_and_test(catalog)
    learner = NeighborLearner(catalog, rows, None, test)
    said = learner.after(np.array([[0, 1, 2, 3], [2, -1, -1, -1]]), np.array([[3, 2, 1, 0], [1, 0, 0, 0]]))
    assert (said[0] == 3 - catalog.labels[test]).mean() > 0.95 and (said[1] == 1).all()


def test_simulated_users_learn_most_from_their_own_lesson(concepts):
    found = simulate([concepts], [concepts], strategies=["lookahead", "most-wrong"])
    assert found.right.shape == (len(LEARNERS), 2, len(found.sizes), 1, 80)
    assert found.at("user-model", "lookahead", 0).mean() < 0.7 < found.at("user-model", "lookahead", 4).mean()
    assert found.at("matched", "lookahead", 2).mean() > found.at("mismatched", "lookahead", 2).mean()
    np.testing.assert_array_equal(found.at("user-model", "lookahead", 4), found.at("other-concepts", "lookahead", 4))


def test_users_sizes_and_pools(concepts):
    assert merging_users(concepts.catalog)[:, :4].tolist() == [[0, 0, 2, 2], [0, 1, 0, 1], [0, 1, 1, 0]]
    assert lesson_sizes(120) == [2, 4, 8, 12, 16, 18, 24, 30, 32, 36] and lesson_sizes(5) == [2, 4]
    assert (with_lapses(np.zeros(9000, int), 4, 0.2, np.random.default_rng(0)) > 0).mean() == pytest.approx(
        0.2, abs=0.02
    )
    rows, test = pool_and_test(concepts.catalog, 0.5)
    assert (len(rows), len(test)) == (200, 40) and not set(concepts.catalog.groups[rows]) & set(
        concepts.catalog.groups[test]
    )
