import random

from chronicle.sources.kit.labels import split_at_labels


def test_every_value_is_found_whichever_labels_are_left_out():
    chance = random.Random(7)
    for _ in range(300):
        labels = [f"\n**{number}**: " for number in range(chance.randrange(5))]
        values = ["".join(chance.choices('a *:\n"', k=chance.choice((0, 1, 9)))) for _ in labels]
        text = "Answers:" + "".join(label + value for label, value in zip(labels, values, strict=True) if value)
        assert split_at_labels(text, labels) == values
