import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar

from regard.stats.intervals import as_accuracy_change, estimate_accuracy, estimate_mean, estimate_over_seeds, holm


def test_without_groups_it_is_students_interval():
    values = np.random.default_rng(0).normal(0.3, 1, 17)
    test = stats.ttest_1samp(values, 0)
    assert estimate_mean(values) == pytest.approx((values.mean(), *test.confidence_interval(), test.pvalue))


def test_grouped_intervals_cover_with_unequal_groups():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), [1, 2, 3, 5, 8, 8, 10, 12, 15, 20, 25, 30])
    estimates = [
        estimate_mean(random.normal(size=12)[groups] + random.normal(size=len(groups)), groups) for _ in range(1500)
    ]
    assert 0.925 < np.mean([low < 0 < high for _, low, high, _ in estimates]) < 0.975


def test_one_value_has_no_interval():
    assert estimate_mean([2.0]) == pytest.approx((2, np.nan, np.nan, np.nan), nan_ok=True)


@pytest.mark.parametrize("right", [0, 12])
def test_an_accuracy_of_all_or_nothing_has_wilsons_interval(right):
    expected = stats.binomtest(right, 12).proportion_ci(method="wilson")
    assert estimate_accuracy([np.arange(12) < right])[1:3] == pytest.approx(expected)


def test_holm_by_hand():
    np.testing.assert_allclose(holm([0.04, np.nan, 0.01, 0.03, 0.6]), [0.09, np.nan, 0.04, 0.09, 0.6])


def test_intervals_over_seeds_cover_when_both_seeds_and_images_vary():
    random = np.random.default_rng(0)
    tables = (
        random.normal(size=(1000, 1, 60)) + random.normal(0, 0.1, (1000, 3, 1)) + random.normal(0, 0.5, (1000, 3, 60))
    )
    assert 0.935 < np.mean([low < 0 < high for _, low, high, _ in map(estimate_over_seeds, tables)]) < 0.985
    assert estimate_over_seeds(tables[0, :1]) == estimate_mean(tables[0, 0])


@pytest.mark.parametrize(("gained", "lost", "same"), [(2, 0, 0), (4, 0, 44), (0, 0, 48), (30, 12, 300)])
def test_a_change_in_accuracy_is_no_surer_than_mcnemars_test_or_agresti_and_mins_interval(gained, lost, same):
    changes = np.repeat([1.0, -1.0, 0.0], [gained, lost, same])
    plain = estimate_mean(changes)
    found = as_accuracy_change(plain, changes)
    assert found.p == pytest.approx(max(plain.p, mcnemar([[same, gained], [lost, 0]]).pvalue))
    up, down, total = gained + 0.5, lost + 0.5, len(changes) + 2  # half an image more in each of the four cells
    margin = 1.959964 * np.sqrt(up + down - (up - down) ** 2 / total) / total
    wanted = min(plain.low, (up - down) / total - margin), max(plain.high, (up - down) / total + margin)
    assert (found.low, found.high) == pytest.approx(np.clip(wanted, -1, 1))
    assert found.low < found.high
