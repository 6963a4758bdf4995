import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from keras_gln import InputError
from keras_gln.evaluate.verification import AllPairs, ListedPairs


def random_people(people, pictures):
    rng = np.random.default_rng(0)
    return {
        Path(f"p{person}/p{person}_{number:04}.jpg"): centre + rng.normal(0, 0.1, 4)
        for person, centre in enumerate(rng.normal(0, 0.2, (people, 4)))
        for number in range(1, pictures + 1)
    }


def distances(pairs, embeddings):
    """For pairs of one person, and of two."""
    apart = np.array([np.linalg.norm(embeddings[a] - embeddings[b]) for a, b in pairs])
    same = np.array([a.parent == b.parent for a, b in pairs])
    return apart[same], apart[~same]


def accuracy(same, different, threshold):
    return (np.mean(same <= threshold) + np.mean(different > threshold)) / 2


def test_all_pairs_matches_a_search_of_every_threshold():
    embeddings = random_people(100, 3)
    same, different = distances(list(combinations(embeddings, 2)), embeddings)
    best, roc = AllPairs(list(embeddings)).judge(embeddings)
    assert best == pytest.approx(max(accuracy(same, different, at) for at in same), abs=1e-3)
    expected = np.mean(same < np.quantile(different, 0.01))
    assert roc.true_accepts_at(0.01) == pytest.approx(expected, abs=0.004)


def test_listed_pairs_judge_each_whole_fold_at_the_others_threshold(tmp_path):
    embeddings, lines, folds = random_people(60, 2), ["4\t20"], []
    for people in np.arange(80).reshape(4, 20):
        pairs = [(n, 1, n, 2) for n in people] + [(n, 1, n ^ 1, 2) for n in people]
        lines += [f"p{a}\t{i}\t{j}" if a == b else f"p{a}\t{i}\tp{b}\t{j}" for a, i, b, j in pairs]
        folds.append(
            [(Path(f"p{a}/p{a}_0001.jpg"), Path(f"p{b}/p{b}_0002.jpg")) for a, _, b, _ in pairs]
        )
    (tmp_path / "pairs.txt").write_text("\ufeff" + "\r\n".join(lines) + "\r\n\r\n")

    expected = []
    for held in range(3):
        rest = distances([pair for n in {0, 1, 2} - {held} for pair in folds[n]], embeddings)
        threshold = max(np.sort(rest[0]), key=lambda at: round(accuracy(*rest, at), 9))
        expected.append(accuracy(*distances(folds[held], embeddings), threshold))
    protocol = ListedPairs(tmp_path / "pairs.txt", list(embeddings))
    assert protocol.name == "pairs.txt, 3 of 4 folds"
    assert protocol.judge(embeddings)[0] == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "format"), ("1 1\na b", "format"), ("1 1\na 1 2\na 1 b 1", "none of its folds")],
)
def test_a_bad_listing_is_refused(tmp_path, text, cause):
    (tmp_path / "pairs.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        ListedPairs(tmp_path / "pairs.txt", [Path("a_0001.jpg")])


def test_the_recogniser_tells_three_people_apart(gln, people):
    Path("faces").mkdir()
    for name, portrait in zip(("Eileen", "Cameraman", "Grace"), people, strict=True):
        face = portrait.crop((45, 45, 205, 205))
        face.save(f"faces/{name}_0001.png")
        if name == "Eileen":
            assert gln("evaluate", "--data", "faces", "--verify").failed_with("several people")
        face.rotate(3, Image.Resampling.BICUBIC).save(f"faces/{name}_0002.png")
    Path("pairs.txt").write_text("1 1\nEileen 1 2\nEileen 1 Grace 2\n")
    assert gln("evaluate", "--data", "faces", "--pairs", "pairs.txt").status == 0
    rows = json.loads(Path("evaluation/verification.json").read_text())
    methods = ["truth", "x4, clean: bicubic", "x4, clean: default"]
    assert [(row["method"], row["accuracy"]) for row in rows] == [(name, 1) for name in methods * 2]
    with Image.open("evaluation/roc.png") as roc:
        assert roc.width > 1000
    assert "ROC curves" in Path("evaluation/report.html").read_text()
