import keras


def test_bench_prints_every_row(gln):
    small = keras.Input((16, 16, 1))
    keras.Model(small, keras.layers.Conv2DTranspose(1, 8, strides=8)(small)).save("tiny.keras")
    finished = gln("bench", "tiny.keras", "--seconds", 0.01)
    assert finished.status == 0
    rows = [line.split() for line in finished.out.splitlines()]
    assert [row[:3] + row[4:] for row in rows if "GLN8" in row[:1]] == [
        ["GLN8", "x8", "(baseline)", "1.0"]
    ]
    assert [row[1] for row in rows if "tiny.keras," in row] == ["bare", "Upscaler.map"]
    served = [(row[0], int(row[2]), int(row[3])) for row in rows if row[1:2] == ["16"]]
    assert served == [
        *(("raw", batch, clients) for batch in (1, 16) for clients in (1, 8, 32)),
        ("encoded", 1, 1),  # the loads of mixed sizes do not suit a model of one size
        ("serving_default", 1, 1),
        ("serving_default", 16, 8),
    ]


def test_bench_sets_the_server_beside_its_targets(gln, monkeypatch):
    for name in "PHOTO", "LARGE_PHOTO":
        monkeypatch.setattr(f"keras_gln.evaluate.serving_speed.{name}", (100, 40))
    monkeypatch.setattr("keras_gln.evaluate.serving_speed.ROUNDS", 1)
    monkeypatch.setattr("keras_gln.evaluate.serving_speed.CLIENTS_A_CORE", 0)
    rows = gln("bench", "--only", "serve", "--seconds", 0.01).out.strip().splitlines()[4:]
    targets = [row.rpartition("  ")[-1] for row in rows]
    assert targets == ["3 s", "500 MB", "75%", "90%", "90%", "1 s", "1 s"]
