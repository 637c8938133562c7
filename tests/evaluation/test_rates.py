import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score

from phonetorch.evaluation.coding import UNCODED, Tokens, worth_coding
from phonetorch.evaluation.metrics import area_under_roc
from phonetorch.evaluation.rates import rates

SIZE = 2000


def study(seed, skill=2.5, coded=300, speakers=20, bias=-1.0):
    """The model leans to the common class, and to each speaker in its own way."""
    rng = np.random.default_rng(seed)
    who = rng.integers(speakers, size=SIZE)
    y = (rng.random(SIZE) < expit(rng.normal(-1.2, 0.5, speakers))[who]).astype(int)
    p = expit(skill * (y - 0.5) + rng.normal(bias, 0.4, speakers)[who] + rng.normal(size=SIZE))
    codes, nobody = np.where(rng.permutation(SIZE) < coded, y, UNCODED), np.zeros(SIZE, bool)
    return Tokens(np.c_[1 - p, p], codes, who, nobody, nobody), y


def overall(tokens):
    return list(rates(tokens, [""] * len(tokens.codes)))[1]


@pytest.mark.parametrize("skill", [0.0, 2.5])
def test_intervals_cover_whatever_the_model_is_worth(skill):
    found = [(overall(t), y.mean()) for t, y in (study(seed, skill) for seed in range(40))]
    assert abs(np.mean([x.rate - truth for x, truth in found])) < 0.008
    assert np.mean([x.low <= truth <= x.high for x, truth in found]) >= 0.87


def test_a_useless_model_gives_the_coded_tokens_interval_and_a_good_one_a_narrower():
    tokens = study(0, skill=0.0, speakers=1)[0]
    useless, good = overall(tokens), overall(study(0, speakers=1)[0])
    low, high = stats.binomtest(int((tokens.codes == 1).sum()), 300).proportion_ci(method="wilson")
    assert useless.rate == pytest.approx((low + high) / 2, abs=0.01)
    assert useless.high - useless.low == pytest.approx((high - low) * 0.85**0.5, rel=0.06)
    assert good.high - good.low < 0.75 * (high - low)


def test_speakers_intervals_cover_and_their_rates_add_up():
    covered = []
    for tokens, y in map(study, range(8)):
        own = [x for x in rates(tokens, list(map(str, tokens.speakers))) if x.number]
        assert sum(x.rate * x.tokens for x in own) / SIZE == pytest.approx(
            overall(tokens).rate, abs=1e-4
        )
        covered += [
            x.low <= round(y[tokens.speakers == int(x.group)].mean(), 5) <= x.high for x in own
        ]
    assert np.mean(covered) > 0.9


def test_a_context_in_which_the_model_errs_is_corrected_by_itself():
    tokens, y = study(0, coded=500)
    context = np.arange(SIZE) % 2
    odds = np.log(tokens.probabilities[:, 1] / tokens.probabilities[:, 0]) + 3 * context
    tokens.probabilities[:] = expit(np.c_[-odds, odds])
    for x in (x for x in rates(tokens, list(map(str, context)), own_effect=True) if x.number):
        assert x.rate == pytest.approx(y[context == int(x.group)].mean(), abs=0.035)


def test_coded_tokens_count_as_coded():
    tokens, y = study(0, coded=SIZE)
    x = overall(tokens)
    assert x.low == x.rate == x.high == round(y.mean(), 5)


@pytest.mark.parametrize(("coded", "note"), [(0, "no token is coded"), (8, "too few")])
def test_too_few_coded_tokens_give_a_note_and_no_interval(coded, note):
    x = overall(study(0, coded=coded, speakers=1)[0])
    assert (x.low, x.high) == (None, None) and note in x.note


def test_one_coded_speaker_says_nothing_of_the_others():
    tokens, y = study(0, speakers=4)
    tokens.codes[:] = np.where(tokens.speakers == 0, y, UNCODED)
    assert "too few speakers" in overall(tokens).note


def test_the_tokens_to_code_are_uncoded_and_mostly_doubtful():
    tokens = study(0)[0]
    rows, doubt = worth_coding(tokens, 200), tokens.probabilities.min(1)
    assert len(set(rows)) == 200 and tokens.uncoded[rows].all()
    assert doubt[rows].mean() > 1.3 * doubt.mean()


def test_the_auc_is_scikit_learns_also_with_ties():
    tokens, y = study(0)
    scores = tokens.probabilities[:, 1].round(1)
    assert area_under_roc(scores, y == 1) == pytest.approx(roc_auc_score(y, scores))


def test_a_class_too_rare_for_an_interval_does_not_spoil_the_others():
    rng = np.random.default_rng(0)
    y = rng.choice(3, SIZE, p=[0.7, 0.295, 0.005])
    p, nobody = softmax(np.eye(3)[y] + rng.normal(size=(SIZE, 3)), 1), np.zeros(SIZE, bool)
    tokens = Tokens(p, np.where(np.arange(SIZE) < 400, y, UNCODED), 0 * y, nobody, nobody)
    common, _, rare = rates(tokens, [""] * SIZE)
    assert (
        abs(common.rate - np.mean(y == 0)) < 0.05
        and not common.note
        and rare.note
        and rare.rate < 0.02
    )
