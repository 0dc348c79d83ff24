import numpy as np
import pytest

from driftrec.engine.learners.learner import LEARN_ONLY, Learner
from driftrec.evaluation import ReplayOptions
from driftrec.evaluation.dataset import dataset_of
from driftrec.kernels.arrays import arrays_of, finish
from driftrec.logfile import generate_log
from driftrec.models import parse_spec
from driftrec.models.descent.objectives import Frame, step_length
from driftrec.models.descent.statistics import NoStatistics, new_statistics, rule_of
from tests.reference import descent as plain

LOG = generate_log(250, users=12, items=40, tastes=4)
GENTLE = "initial_size=0.3,learning_rate=0.05,negatives=5"  # so that rounding does not snowball


def learned(spec, log=LOG):
    dataset = dataset_of(log, ReplayOptions())
    learner = Learner(spec, dataset.inputs, seed=0)
    finish(learner.reserve(len(log.user_ids), len(log.item_ids)))
    finish(learner.run(np.arange(len(log), dtype=np.int32), dataset.users, LEARN_ONLY))
    return learner.model


@pytest.mark.parametrize("phi", ["exact", "quadratic"])
@pytest.mark.parametrize("target", [0, 1])
@pytest.mark.parametrize("objective", ["mse", "logistic", "bpr", "ndcg", "auc", "msre"])
def test_a_step_is_minus_the_numerical_slope_of_its_loss(objective, target, phi):
    params = parse_spec(f"mf:objective={objective},phi={phi},score_l2=0.2,score_l2_on=all").params
    rule, frame = new_statistics(params).rule, Frame(0.1, 0.4, items=1000, positives=30, anchor=0.3)
    for score in np.linspace(-1.5, 1.7, 33, dtype=np.float32):
        expected = plain.step_length(params, frame, target, float(score))
        assert step_length(rule, frame, score, target) == pytest.approx(expected, 1e-4, 1e-6)


@pytest.mark.parametrize("model", ["mf", "amf"])
@pytest.mark.parametrize(
    "settings",
    [
        "objective=mse",
        "positive_weight=2,negative_weight=0.5,l2=0.05,score_l2=0.3,score_l2_on=all",
        "objective=logistic,rescale_every=60,rescale_norm=0.5",
        "objective=bpr,l2=0.01",
        "objective=ndcg,sigma=0.2,sigma_samples=8,rescale_every=100,rescale_norm=0.8",
        "objective=auc,sigma_from=recent,sigma=0.1,sigma_samples=6",
        "objective=msre,sigma=0.3,negative_weight=0.5,phi=quadratic,mean=exact",
        "objective=rre,sigma=0.3,negative_weight=0.5,rre_power=2",
    ],
)
def test_learning_matches_the_plain_twin(model, settings):
    decay = ",decay=0.8" if model == "amf" and "bpr" in settings else ""
    spec = parse_spec(f"{model}:{GENTLE},{settings}{decay}")
    state, twin = learned(spec), plain.Twin(spec, Frame)
    for user, item in zip(LOG.users.tolist(), LOG.items.tolist(), strict=True):
        twin.learn(user, item)
    own = state.history_vectors if model == "amf" else state.user_vectors
    for vectors, expected in ((state.scorer.vectors, twin.items), (own, twin.own)):
        np.testing.assert_allclose(vectors[list(expected), :10], list(expected.values()), atol=5e-4)
    lengths = np.linalg.norm(state.scorer.vectors, axis=1)
    np.testing.assert_allclose(state.scorer.norms, lengths, rtol=1e-5)


@pytest.mark.parametrize("objective", ["mse", "logistic", "bpr", "ndcg", "auc", "msre", "rre"])
@pytest.mark.parametrize(
    "extremes",
    [
        "learning_rate=10,positive_weight=1000,negative_weight=1000,score_l2=100,l2=10",
        "learning_rate=10,sigma=1e-6,sigma_from=recent,mean=exact,rre_power=0.1,initial_size=1",
        "learning_rate=0.1,l2=10,rescale_every=1,rescale_norm=100,positive_weight=0",
    ],
)
def test_every_number_stays_finite(objective, extremes):
    for model in ("mf", "amf"):
        state = learned(parse_spec(f"{model}:objective={objective},negatives=20,{extremes}"))
        assert all(np.isfinite(array).all() for _, array, _ in arrays_of(state))
        assert not state.scorer.vectors[:, 10:].any()


def test_the_baselines_compile_without_the_devices():
    for text in ("mf", "amf:negatives=5,initial_size=0.1"):
        statistics = parse_spec(text).new_state().descent.statistics
        assert type(statistics) is NoStatistics
        assert rule_of(statistics) == new_statistics(parse_spec("mf:rescale_every=5").params).rule


def test_an_objective_brings_its_own_defaults_and_its_spec_reads_back():
    assert parse_spec("amf:objective=msre").params.positive_weight == 7
    assert str(parse_spec("amf:objective=msre,negatives=500")) == "amf:objective=msre"
    spec = parse_spec("amf:objective=msre,learning_rate=0.11")  # the default of plain amf
    assert parse_spec(str(spec)).params.learning_rate == 0.11
