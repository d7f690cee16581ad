"""A quick test that spares most messages from being split into sentences and searched for every cue."""

from collections import defaultdict

# Whatever `cues` takes for putting work off has one of these phrases. A test checks that.
_PHRASES = """
todo, todos, to do, to dos, action item, action items, follow up, follow ups, followup, followups, loose end,
loose ends, backlog, open item, open items, open task, open tasks, open work, outstanding, remaining, what remains,
pending work, pending task, pending tasks, pending item, pending items, pending step, pending steps, s left, is left,
left to, left for, still need, still needs, still needed, still have, still open, still missing, still to,
still unimplemented, not yet, not done, not implemented, deferred, postponed, future, later, manual step, manual steps,
on your, remind, reminder, note to, known issue, known bug, existing issue, existing bug, preexisting, unrelated issue,
unrelated bug, forget, someone, somebody, separately, of scope, tomorrow, tonight, some point, someday, some day,
next step, next steps, next up, s next, next week, next sprint, next month, next session, next pr, next quarter,
monday, tuesday, wednesday, thursday, friday, saturday, sunday, another day, to another, for another, until another,
in another, as another, a separate, in separate, as separate, for separate, own separate, release, releasing, launch,
launching, tag, go live, goes live, going live, announce, announcing, announcement, before merge, before merging,
before deploy, before deploying, before ship, before shipping, before you, before we
"""
_LETTERS_ONLY = bytes(byte if chr(byte).isascii() and chr(byte).isalpha() else ord(" ") for byte in range(256)).lower()


def _by_longest_word(phrases: str) -> dict[bytes, list[bytes]]:
    found = defaultdict(list)
    for phrase in phrases.encode().split(b","):
        found[max(phrase.split(), key=len)].append(b" %s " % phrase.strip())
    return found


_BY_WORD = _by_longest_word(_PHRASES)
_WORDS = frozenset(_BY_WORD)


def may_put_off(text: str) -> bool:
    spaced = b" %s " % text.encode(errors="replace").translate(_LETTERS_ONLY)
    return any(phrase in spaced for word in _WORDS.intersection(spaced.split()) for phrase in _BY_WORD[word])
