"""The little grammar that the rules need: which words are verbs of work, and which name nothing."""

from chronicle.text.words import STOP_WORDS, stem, subject_terms


def _listed(*lines: str) -> frozenset[str]:
    return frozenset(" ".join(lines).split())


WORK_VERBS = _listed(
    "add adjust announce apply ask audit backfill backport benchmark build bump change check clean clear commit",
    "configure confirm convert copy cover create decide define delete deploy deprecate describe disable document",
    "double-check drop email enable ensure expose extend extract figure file find finish fix follow generate get",
    "handle implement improve install investigate land load-test look make measure merge message migrate monitor",
    "move notify open pin ping port profile publish push put raise re-enable re-run rebase rebuild redeploy refactor",
    "regenerate register release remove rename renew replace report rerun reset restart restore retest revert review",
    "revisit revoke rewrite roll rotate run schedule send set ship split submit support swap switch sync tag tell",
    "test tidy translate try tune turn update upgrade upload use validate verify wire wrap write",
)
IRREGULAR_PAST = {
    "built": "build",
    "made": "make",
    "ran": "run",
    "rebuilt": "rebuild",
    "reran": "rerun",
    "rewrote": "rewrite",
    "sent": "send",
    "told": "tell",
    "took": "take",
    "written": "write",
    "wrote": "write",
}
# They say when or how surely something is to be done, and not what.
_FILLERS = _listed(
    "need still todo remind forget remember next step follow later now yet let go going please ok okay yes sure also",
    "want must point tomorrow today done already decided decision agreed one thing get us instead rather really",
    "actually probably separate left remaining make use eventually though thanks good great fine right well keep",
    "outstanding something",
)
GENERAL_WORDS = (
    STOP_WORDS
    | _FILLERS
    | _listed(
        "able across add almost along always another answer anything anyway approach around ask back bad based best",
        "better big bit bug call case cause change chat check clean clear code come command conversation correct",
        "couple create current day detail different easy either else empty end enough entire error even ever",
        "everything exact example existing explain extra fail failure far fault feature file final find first fix",
        "following found full function give got half happen hello help hi high hour however idea implement",
        "implementation inside issue item kind know last latest least less like line little long look lot low main",
        "many may maybe mean method might minute missing month move much name never new nobody normal note nothing",
        "number often old open option original output part pass people per place plain possible previous problem",
        "project proper put question quick read ready real reason remove repo rest result run say second see seem",
        "set several short show side similar simple since single slow small someone something specific start stay",
        "stop stuff summary take task tell test think third three time top try two untagged update user value via",
        "way week whether whole within without won work wrong write year four five six seven eight nine ten",
        "whatever store",
    )
)

_FILLER_TERMS = frozenset(map(stem, _FILLERS))
_SAME = {stem(past): stem(verb) for past, verb in IRREGULAR_PAST.items()} | {"document": "doc", "ad": "add"}
_VERB_TERMS = frozenset(map(stem, WORK_VERBS)) - {"test", "email", "file", "report", "messag", "releas"}


def key_terms(text: str) -> frozenset[str]:
    """What a statement is about, in a form that survives rewording."""
    return frozenset(_SAME.get(term, term) for term in subject_terms(text)) - _FILLER_TERMS


def objects(terms: frozenset[str]) -> frozenset[str]:
    """Without the verbs: what is "added" in the asking is often "written" in the telling."""
    return terms - _VERB_TERMS or terms


def overlap(one: frozenset[str], other: frozenset[str]) -> float:
    """The share of the smaller that is in the larger. One word alone is too often chance."""
    shared = len(one & other)
    return shared / min(len(one), len(other)) if shared > 1 else float(bool(one) and one == other)
