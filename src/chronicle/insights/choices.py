"""Decisions that the user made by answering the agent: picking an option, or accepting its advice."""

import re

from chronicle.model import EXTRACT_SEPARATOR, NumberedMessage
from chronicle.text.english import WORK_VERBS, key_terms, matter_terms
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
    r"(?P<noun>option |approach )?(?P<label>[1-9A-Da-d])(?=[.!]?$|[.,:)](?: |\n)(?!\d)| - | (?:for|please|then)\b"
    r"| (?:is|sounds|looks|seems) (?:the )?(?:fine|good|great|better|best|right|ok|okay|perfect|way to go)\b)",
    re.IGNORECASE,
)
# After a bare label, these make it a remark on that option.
_DOUBT = re.compile(r"[^.;\n]*(?:\b(?:not?|never|too|bad|worse|worst|but|or|wait)\b|n't|\?)", re.IGNORECASE)
# "Option 2: …", "**B. …**" or "2. …", as a heading, a list item or a table's first cell.
_OPTION = re.compile(
    r"^(?:#+ |\| *|- )?(?:\*\*)?(?P<noun>(?:Option|Approach) )?(?P<label>[1-9A-D])(?:[.:)]| [-—–]"
    r"| \()(?:\*\*)? ?(?P<text>.+)",
    re.MULTILINE,
)
_CELL = re.compile(r"(?:`[^`]*`|[^|])+")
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
    r"\b(?:(?:to|i|we|or)(?: just)? (?:proceed|continue|start|(?:force-)?push|rebase|stash|review|commit"
    r"|work on|focus on)|ready to|to do|be committed|sub-?agents?|execution (?:approach|option)s?|the plan"
    r"|next (?:steps?|task))\b|(?<!-)\b(?:next|first)(?=[?,:]|$| or )",
    re.IGNORECASE,
)
_OFFER = re.compile(r"\b(?:(?:want|like) me to|(?:shall|should) i)\b.*?(?P<comma>,)? or (?P<word>\w*)")
_CHOOSING_WORDS = frozenset(words("ok okay yes yeah sure let's lets go use just please prefer think like definitely"))
_REASON = re.compile(r"[,.;:] | - | (?:because|since|for|as|is (?:fine|good|better|best))\b")
_DELIBERATES = re.compile(r"\b(?:should|shall|prefer|want|like|which|where|how)\b", re.IGNORECASE)
_QUESTION_WORD = re.compile(r"(?:wh(?:at|y|ich|en|ere)|how|is|does|can)\b", re.IGNORECASE)
_CONCLUSION = re.compile(r"(?!and|but|until|even|since)(?:[\w.+#-]+ ){1,5}then[.!]?$", re.IGNORECASE)
_ASSENT = re.compile(
    rf"{_YES}(?:agreed|sounds good|makes sense|go ahead|go for it|(?:let'?s )?(?:do|go with) (?:that|it|this))[.!]?$",
    re.IGNORECASE,
)
_PLAIN_YES = re.compile(r"(?:yes|yeah|yep|ok|okay|sure)(?:,? please)?[.!]?$", re.IGNORECASE)
_ADVICE = re.compile(r"i(?:'d| would)? (?:recommend|suggest)\b|i(?:'d| would) (?:use|go with|keep|pick)\b")


def answered_choice(asked: NumberedMessage, answer: NumberedMessage) -> str:
    """What the user chose, in words that stand alone, or an empty string. `asked` is the agent's message before."""
    if pick := _PICK.match(answer.text):
        return _picked_option(asked.text, pick, answer.text)
    if len(answer.text.split()) > _MAX_ANSWER_WORDS or answer.text.rstrip().endswith(("?", "？")):
        return ""
    if _ASSENT.match(answer.text) or (_PLAIN_YES.match(answer.text) and _ends_with_advice(asked)):
        return _accepted_advice(asked)
    question = asked.text if EXTRACT_SEPARATOR in asked.key else _either_or(asked, answer.text)
    question = next((each for each in split_into_sentences(question) if each.endswith(("?", "？"))), "")
    if not question or len(question) > _MAX_QUESTION_CHARS or not matter_terms(f"{question} {answer.text}"):
        return ""
    if _ASKS_FOR_A_FACT.match(question) or _PROCEDURE.search(question):
        return ""
    return f"{question} → {_RECOMMENDED.sub('', answer.text)}"


def _either_or(asked: NumberedMessage, answer: str) -> str:
    """The question with alternatives that ends the message, if the answer names one of them."""
    if " or " not in asked.text[-2 * _MAX_QUESTION_CHARS :]:
        return ""
    for question in reversed(statements(asked)[-2:]):
        # Apart from its reason, the answer must be in the question's words, unlike "no idea, JWT confuses me".
        choice = set(words(_REASON.split(re.sub(f"(?i)^{_YES}", "", answer))[0])) - _FILLER_WORDS - _CHOOSING_WORDS
        names_one = choice and choice <= set(words(question.text)) and not _QUESTION_WORD.match(answer)
        is_choice = question.is_question and " or " in question.wording and not _offers_actions(question.wording)
        if is_choice and (names_one or _CONCLUSION.match(answer)):
            return question.text
    return ""


def _offers_actions(question: str) -> bool:
    """Whether it asks what to do next, where "Should I use cookies or a header?" is about the design."""
    offer = _OFFER.search(question)
    return offer is not None and (bool(offer["comma"]) or offer["word"] in WORK_VERBS)


def _ends_with_advice(asked: NumberedMessage) -> bool:
    """Otherwise a plain "yes" may answer something else."""
    return any(_ADVICE.match(each.wording) for each in statements(asked)[-1:])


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
    if not pick["verb"] and _DOUBT.match(answer, pick.end()):
        return ""
    lead_in = split_into_sentences(re.sub(r"(?m)^\|.*", "", offer[: found[0].start()]))[-2:]
    lead_in = [_QUESTION_LABEL.sub("", each.replace("**", "")) for each in lead_in]
    question = next((each for each in reversed(lead_in) if each.endswith("?")), "")
    closing = split_into_sentences(offer)[-1]
    # Without such a sign, the list is of things to do, and the answer only says where to start.
    is_choice = question or pick["noun"] or found[0]["noun"] or _OFFERS_OPTIONS.search(" ".join([*lead_in, closing]))
    if not is_choice or any(map(_PROCEDURE.search, [*lead_in[-1:], short_name(chosen)])):
        return ""
    if question and not found[0]["noun"] and not _DELIBERATES.search(question):
        return ""
    if len(key_terms(chosen)) < 2 or len(matter_terms(f"{question} {chosen}")) < 2:
        return ""
    if question:
        return f"{question} → {chosen}"
    others = " and ".join(f"“{name}”" for name in map(short_name, options.values()) if key_terms(name))
    return f"Chose “{chosen}” over {others}" if others else ""


def _last_list(options: list[re.Match[str]]) -> list[re.Match[str]]:
    """The items that are called options, if any are, and of those the last run that counts up from the start."""
    options = [each for each in options if each["noun"]] or options
    starts = [index for index, each in enumerate(options) if each["label"] in "1A"]
    return options[starts[-1] :] if starts else []


def _option_text(line: str) -> str:
    """Its name and as many sentences of its description as fit. A table's second cell is the description."""
    line = _RECOMMENDED.sub("", line).replace("**", "")
    cells = [cell.strip(" :") for cell in (_CELL.findall(line) if line.rstrip().endswith("|") else [line])]
    text, *more = split_into_sentences(" - ".join(filter(None, cells[:2]))) or [""]
    for sentence in more:
        if len(text) + len(sentence) > _MAX_OPTION_CHARS:
            break
        text += f" {sentence}"
    return text.rstrip(".?")


def short_name(option: str) -> str:
    return re.split(r" [-—–] |: (?=[A-Z])|\. | \(", option)[0]
