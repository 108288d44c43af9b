from tests.core.fuzz import KINDS, attempt


def test_damaged_input_gives_a_sound_result_or_a_clear_error(tmp_path):
    outcomes = {attempt(seed, tmp_path) for seed in range(4000)}
    assert len(outcomes) == 2 * len(set(KINDS))
