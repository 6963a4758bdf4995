import pytest
from scores import PAGES, TABLES, on_the_sample, with_tables

from keras_gln.presets.cards import cards, scores


def test_the_stored_scores_are_those_of_the_presets_that_ship():
    for name, conditions in on_the_sample().items():
        assert conditions["clean"] == pytest.approx(scores()["sample"][name]["clean"], abs=0.05), (
            name
        )


def test_the_manuals_tables_are_made_from_them():
    pages = [path.read_text(encoding="utf-8") for path in PAGES]
    assert pages == list(map(with_tables, pages))
    for name, table in TABLES.items():
        assert "".join(pages).count(table()) == 1, name


@pytest.mark.parametrize("name", cards())
def test_a_card_gives_data_terms_training_and_a_score(gln, name):
    lines = gln("models", name).out.splitlines()[1:]
    facts = dict(line.strip().split("  ", 1) for line in lines)
    assert all(facts[key].strip() for key in ("data", "terms", "training", "command"))
    benchmark = next(key for key, methods in scores().items() if name in methods)
    first = next(iter(scores()[benchmark][name].values()))
    assert f"{first['psnr']:.2f} dB" in facts[benchmark]
