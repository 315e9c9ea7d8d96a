from fuzz import attempt, originals


def test_spoilt_inputs_are_taken_or_refused(folder):
    files = originals(folder)
    outcomes = {seed: attempt(folder, files, seed)[1] for seed in range(100)}
    assert set(outcomes.values()) == {"taken", "refused"}
