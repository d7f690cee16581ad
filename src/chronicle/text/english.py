"""English word lists for the insight rules, and a comparison of statements that tolerates rewording."""

from chronicle.text.words import STOP_WORDS, stem, subject_terms


def _word_set(*lines: str) -> frozenset[str]:
    return frozenset(" ".join(lines).split())


WORK_VERBS = _word_set(
    "add adjust announce apply ask audit backfill backport benchmark build bump change check clean clear commit",
    "configure confirm convert copy cover create decide define delete deploy deprecate describe disable document",
    "double-check drop email enable ensure expose extend extract figure file find finish fix follow generate get",
    "handle implement improve install investigate land load-test look make measure merge message migrate monitor",
    "move notify open pin ping port profile publish push put raise re-enable re-run rebase rebuild redeploy refactor",
    "regenerate register release remove rename renew replace report rerun reset restart restore retest revert review",
    "revisit revoke rewrite roll rotate run schedule send set ship split submit support swap switch sync tag tell",
    "consolidate enhance flatten introduce restructure simplify strip unify",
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
# These words say when or how certainly something will be done, but not what.
_FILLERS = _word_set(
    "need still todo remind forget remember next step follow later now yet let go going please ok okay yes sure also",
    "want must point tomorrow today done already decided decision agreed one thing get us instead rather really",
    "actually probably separate left remaining make use eventually though thanks good great fine right well keep",
    "outstanding something",
)
# Too common to name a topic.
GENERAL_WORDS = (
    STOP_WORDS
    | _FILLERS
    | _word_set(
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
        "whatever store onto upon toward choose",
    )
)
# The steps of a programmer's day, which go with any subject.
ROUTINE_WORDS = _word_set(
    "address analysis branch brainstorm check cleanup codebase comment commit conflict debug develop diff draft",
    "feedback fmt git github improvement lint linter master merge mr parent patch plan pr pull push rebase refactor",
    "repository request review reviewer run simplify stash suggestion ticket wip worktree chore feat hotfix bugfix",
    "investigation jira research",
)
# Things that any program has. One is a subject only as part of a longer name, such as "version check".
SOFTWARE_WORDS = _word_set(
    "action app argument class client component config data date default directory doc field flag folder",
    "format handler helper id index info information input integration interface json key library list local logic",
    "message mode model module object package parameter path prompt reference response return script setting setup",
    "source state status step string struct structure support system text tool type unit usage variable version",
    "warning",
)

GENERAL_TERMS = frozenset(map(stem, GENERAL_WORDS))
VAGUE_TERMS = frozenset(map(stem, SOFTWARE_WORDS))
_FILLER_TERMS = frozenset(map(stem, _FILLERS))
_ROUTINE_TERMS = frozenset(map(stem, GENERAL_WORDS | ROUTINE_WORDS | WORK_VERBS | {"yeah", "yep", "hmm", "ci"}))
_SYNONYMS = {stem(past): stem(verb) for past, verb in IRREGULAR_PAST.items()} | {"document": "doc", "ad": "add"}
# The excluded stems are more often nouns.
_VERB_TERMS = frozenset(map(stem, WORK_VERBS)) - {"test", "email", "file", "report", "messag", "releas"}


def key_terms(text: str) -> frozenset[str]:
    """Return the stems that say what a statement is about, without stop words or fillers."""
    return frozenset(_SYNONYMS.get(term, term) for term in subject_terms(text)) - _FILLER_TERMS


def matter_terms(text: str) -> frozenset[str]:
    """Return the key terms that set a piece of work apart. A text with none is routine, as is "commit and push"."""
    return frozenset(term for term in key_terms(text) - _ROUTINE_TERMS if not term.isdigit())


def without_verbs(terms: frozenset[str]) -> frozenset[str]:
    """Drop the verbs, unless nothing else is left. A request to "add" a test is often reported as "wrote" the test."""
    return terms - _VERB_TERMS or terms


def term_overlap(one: frozenset[str], other: frozenset[str]) -> float:
    """Return the fraction of the smaller set that is in the larger.

    A single shared term is too often a coincidence, so it counts only if the sets are equal.
    """
    shared = len(one & other)
    return shared / min(len(one), len(other)) if shared > 1 else float(bool(one) and one == other)
