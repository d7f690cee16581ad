"""English words that say nothing of a subject."""

from chronicle.text.words import stem, words

_BY_CLASS = (
    "a an the this that these those each every any some all both few more most other such own same no nor not only",
    "i me my myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers",
    "herself it its itself they them their theirs themselves",
    "what which who whom whose when where why how",
    "am is are was were be been being have has had having do does did doing will would shall should can could",
    "about above after against at before below between by down during for from in into of off on out over through",
    "to under until up with",
    "and but if or because as while so than then once again further here there now just too very",
    # What is left of contractions.
    "s t d ll m re ve don didn doesn isn aren wasn weren hasn haven hadn wouldn couldn shouldn",
)
STOP_WORDS = frozenset(" ".join(_BY_CLASS).split())


def subject_terms(text: str) -> list[str]:
    """The stemmed terms of the text, in order, without stop words."""
    return [stem(word) for word in words(text) if word not in STOP_WORDS]
