"""Decisions that the user made by answering the agent: picking an option, or accepting its advice."""

import re

from chronicle.model import EXTRACT_SEPARATOR, NumberedMessage
from chronicle.text.english import key_terms, matter_terms
from chronicle.text.splitter import split_into_sentences
from chronicle.text.statements import statements
from chronicle.text.words import STOP_WORDS, words

_MAX_ANSWER_WORDS = 8
_MAX_QUESTION_CHARS = 220
_MAX_OPTION_CHARS = 170
_FILLER_WORDS = STOP_WORDS - {"once", "before", "after", "both"}  # Those four can be one side of a choice.

_YES = r"(?:(?:ok|okay|yeah|yes|yep|yup|sure|hmm|great|alright)[ ,.]+)*"
_PICK = re.compile(
    rf"{_YES}(?P<verb>(?:let'?s |i'?(?:ll|d) )?(?:go with|go for|do|use|try|take|pick) |i (?:like"
    rf"|prefer|think|choose) )?"
    r"(?P<noun>option |approach )?(?P<label>[1-9A-Da-d])(?=\.?$|[.,:)](?: |\n)(?!\d)| - | (?:is|for"
    r"|please|then|sounds)\b)",
    re.IGNORECASE,
)
# "Option 2: …", "**B. …**" or "2. …", as a heading, a list item or a table's first cell.
_OPTION = re.compile(
    r"^(?:#+ |\| *|- )?(?:\*\*)?(?P<noun>(?:Option|Approach) )?(?P<label>[1-9A-D])(?:[.:)]| [-—–]"
    r"| \()(?:\*\*)? ?(?P<text>.+)",
    re.MULTILINE,
)
_OFFERS_OPTIONS = re.compile(r"\b(?:options?|approach(?:es)?|alternatives?|prefer)\b", re.IGNORECASE)
_QUESTION_LABEL = re.compile(r"^(?:#+ )?(?:[^:?]{0,30}: )?")  # As in "Next question: …".
_RECOMMENDED = re.compile(r" ?\((?:recommended|preferred|my [\w ]+)\)| ?[✅⭐].*", re.IGNORECASE)
_ASKS_FOR_A_FACT = re.compile(
    r"(?:is (?:it|this|that)|are (?:you|they|there)|does|did|was|were|do you (?:see|get|have|mean)"
    r"|why|can you|could you"
    r"|what(?:'s| is| are| did| do you mean)|which \w+ (?:is|are|did|do you (?:have|use|mean)))\b",
    re.IGNORECASE,
)
# About how to run the conversation, or what to do next in it.
_PROCEDURE = re.compile(
    r"\b(?:ready to|proceed|continue|next|first|sub-?agents?|execution|the plan|committed|(?:force-)?push|rebase|stash"
    r"|to (?:review|commit|work on|do|focus on))\b",
    re.IGNORECASE,
)
_OFFER = re.compile(r"\b(?:want|like) me to\b|\b(?:shall|should) i\b")
_DELIBERATES = re.compile(r"\b(?:should|shall|prefer|want|like|which|where|how)\b", re.IGNORECASE)
_CONCLUSION = re.compile(r"(?!and|but|until|even|since)(?:[\w.+#-]+ ){1,5}then[.!]?$", re.IGNORECASE)
_ASSENT = re.compile(
    rf"{_YES}(?:agreed|sounds good|makes sense|go ahead|go for it|(?:let'?s )?(?:do|go with) (?:that|it|this))[.!]?$",
    re.IGNORECASE,
)
_ADVICE = re.compile(r"i(?:'d| would)? (?:recommend|suggest)\b|i(?:'d| would) (?:use|go with|keep|pick)\b")


def answered_choice(asked: NumberedMessage, answer: NumberedMessage) -> str:
    """What the user chose, in words that stand alone, or an empty string. `asked` is the agent's message before."""
    if pick := _PICK.match(answer.text):
        return _picked_option(asked.text, pick, answer.text)
    if len(answer.text.split()) > _MAX_ANSWER_WORDS or answer.text.rstrip().endswith(("?", "？")):
        return ""
    if _ASSENT.match(answer.text):
        return _accepted_advice(asked)
    question = asked.text if EXTRACT_SEPARATOR in asked.key else _either_or(asked, answer.text)
    question = next((each for each in split_into_sentences(question) if each.endswith(("?", "？"))), "")
    if not question or len(question) > _MAX_QUESTION_CHARS or not matter_terms(f"{question} {answer.text}"):
        return ""
    if _ASKS_FOR_A_FACT.match(question) or _PROCEDURE.search(f"{question} {answer.text}"):
        return ""
    return f"{question} → {_RECOMMENDED.sub('', answer.text)}"


def _either_or(asked: NumberedMessage, answer: str) -> str:
    """The question with alternatives that ends the message, if the answer names one of them."""
    if " or " not in asked.text[-2 * _MAX_QUESTION_CHARS :]:
        return ""
    for question in reversed(statements(asked)[-2:]):
        names_one = set(words(answer)).intersection(words(question.text)) - _FILLER_WORDS
        is_choice = question.is_question and " or " in question.wording and not _OFFER.search(question.wording)
        if is_choice and (names_one or _CONCLUSION.match(answer)):
            return question.text
    return ""


def _accepted_advice(asked: NumberedMessage) -> str:
    advice = [each.text for each in statements(asked) if _ADVICE.match(each.wording) and not each.is_question]
    is_clear = len(advice) == 1 and matter_terms(advice[0]) and not re.search(r"(?i)\boption\b|:$", advice[0])
    return f"Agreed to: {advice[0]}" if is_clear and not _PROCEDURE.search(advice[0]) else ""


def _picked_option(offer: str, pick: re.Match[str], answer: str) -> str:
    """Spell out an answer such as "option 2", with the question if there was one, and what was passed over."""
    found = _last_list([each for each in _OPTION.finditer(offer) if each["label"].isdigit() == pick["label"].isdigit()])
    options = {each["label"]: _option_text(each["text"]) for each in found}
    chosen = options.pop(pick["label"].upper(), "")
    # An answer that is itself a numbered list replies to questions, and picks nothing.
    if not chosen or not options or len(_OPTION.findall(answer)) > 1 or re.match(r"\d[.)] ", answer):
        return ""
    lead_in = split_into_sentences(re.sub(r"(?m)^\|.*", "", offer[: found[0].start()]))[-2:]
    lead_in = [_QUESTION_LABEL.sub("", each.replace("**", "")) for each in lead_in]
    question = next((each for each in reversed(lead_in) if each.endswith("?")), "")
    closing = split_into_sentences(offer)[-1]
    # Without such a sign, the list is of things to do, and the answer only says where to start.
    is_choice = question or pick["noun"] or found[0]["noun"] or _OFFERS_OPTIONS.search(" ".join([*lead_in, closing]))
    if not is_choice or _PROCEDURE.search(" ".join([*lead_in[-1:], _short_name(chosen)])):
        return ""
    if question and not _DELIBERATES.search(question):
        return ""
    if len(key_terms(chosen)) < 2 or len(matter_terms(f"{question} {chosen}")) < 2:
        return ""
    if question:
        return f"{question} → {chosen}"
    return f"Chose “{chosen}” over {' and '.join(f'“{_short_name(each)}”' for each in options.values())}"


def _last_list(options: list[re.Match[str]]) -> list[re.Match[str]]:
    """The items that are called options, if any are, and of those the last run that counts up from the start."""
    options = [each for each in options if each["noun"]] or options
    starts = [index for index, each in enumerate(options) if each["label"] in "1A"]
    return options[starts[-1] :] if starts else []


def _option_text(line: str) -> str:
    """Its name and as many sentences of its description as fit. A table's second cell is the description."""
    cells = [cell.strip(" :") for cell in _RECOMMENDED.sub("", line).replace("**", "").split("|")]
    text, *more = split_into_sentences(" - ".join(filter(None, cells[:2]))) or [""]
    for sentence in more:
        if len(text) + len(sentence) > _MAX_OPTION_CHARS:
            break
        text += f" {sentence}"
    return text.rstrip(".?")


def _short_name(option: str) -> str:
    return re.split(r" [-—–] |: (?=[A-Z])|\. | \(", option)[0]
