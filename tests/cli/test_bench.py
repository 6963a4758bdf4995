import keras
import pytest


def test_bench_prints_every_row(gln):
    small = keras.Input((16, 16, 1))
    keras.Model(small, keras.layers.Conv2DTranspose(1, 8, strides=8)(small)).save("tiny.keras")
    finished = gln("bench", "tiny.keras", "--seconds", 0.01)
    assert finished.status == 0
    rows = [line.split() for line in finished.out.splitlines()]
    assert ["GLN8", "x8", "(baseline)", "float32"] in [row[:4] for row in rows]
    assert ["tiny.keras", "float32"] in [row[:2] for row in rows]
    served = [(int(row[0]), int(row[1])) for row in rows if row and row[0].isdigit()]
    assert served == [(batch, clients) for batch in (1, 16) for clients in (1, 8, 32)]


def test_a_job_is_set_beside_its_floor(gln):
    finished = gln("bench", "--jobs", "face", "--seconds", 0.01)
    rows = [line.split()[3:] for line in finished.out.splitlines()[2:] if line]
    assert [row[0] for row in rows] == ["Python", "gRPC"]
    for _, seconds, _, floor, ratio in rows:
        assert float(ratio) == pytest.approx(float(seconds) / float(floor), rel=0.03)


def test_detection_is_set_beside_the_stock_call(gln, portrait):
    portrait.resize((80, 80)).save("a.png")
    finished = gln("bench", "--detection", "a.png", "--seconds", 0.01)
    assert finished.out.splitlines()[2].split()[:3] == ["a.png", "1", "1"]
