"""The English phrases that put work off, call it off or report it. All are matched against `Statement.wording`."""

import re

from chronicle.text.english import IRREGULAR_PAST, WORK_VERBS


def any_of(*phrases: str, before: str = r"\b", after: str = r"(?![\w'])") -> re.Pattern[str]:
    """A pattern for any of the phrases, by default as whole words."""
    return re.compile(f"{before}(?:{'|'.join(phrases)}){after}")


_VERB = f"(?:{'|'.join(sorted(WORK_VERBS))}|design|draft)"
_PAST = rf"(?:(?!need|tried|asked|looked|wanted|noticed)[a-z-]{{2,}}ed|{'|'.join(IRREGULAR_PAST)}|set|put|split)"
_WILL = r"(?:'ll| will|'m going to|'re going to| am going to| are going to)"
OPENER = (
    r"(?:(?:ok|okay|yeah|yep|yup|alright|well|nah|hmm+|actually|thanks|so|and|but|also|oh|then|please)[ ,—]+"
    r"|(?:yes|no|right|good|great|fine|cool|sure), )*"
)
_BY_HAND = r"manual steps?|on your (?:side|end)"
_LEFT = (
    r"to-?dos?|to do|action items?|follow[- ]?ups?(?: work| items?| tasks?)?|open (?:items?|tasks?|work)|loose ends?"
    r"|(?:remaining|outstanding|pending) (?:work|tasks?|items?|steps?)|still (?:open|missing|needed|to do|outstanding)"
    r"|what(?:'s| is) left|left (?:to do|for \w+)|not (?:yet )?(?:done|implemented)(?: yet)?|what remains|deferred"
    rf"|future (?:work|tasks?)|for later|{_BY_HAND}"
)

# Putting work off

# "Add a retry"
IMPERATIVE = re.compile(rf"{OPENER}(?:now,? |next,? )?{_VERB}\b(?!:)")
# "Add a retry", "can we add a retry?", "I'd like a retry"
ASKS_FOR_WORK = re.compile(
    rf"(?:^\W*|, |: | - ){OPENER}(?:now,? |next,? )?(?:(?:can|could) (?:you|we) (?!tell|explain|show|help me)|let'?s "
    rf"|i(?:'d| would| do)?(?: also)? (?:like(?= (?:to|an?|us|you))|want|need)\b"
    rf"|(?:we|there) (?:also )?(?:need|should)\b"
    rf"|{_VERB}\b(?!:))"
)
# "TODO: …"
LABEL = any_of(
    rf"(?:(?:one|a|two|the|another|my|your|only) )*(?:{_LEFT}|reminder|note to self"
    r"|(?:known|pre-?existing|unrelated) (?:issue|bug))",
    before=rf"^\W*{OPENER}",
    after=r"(?: ?\([^()]*\)|,[^:]{1,30}| (?:for|before|after|on) [^:]{1,30})?(?::| [-—–]) +",
)
# A heading over a list of work that is left.
LEFT_HEADING = any_of(
    rf"(?:^\W*|\()(?:the )?(?:{_LEFT})(?: (?:for|before|after|from)\b.*| \(not in .*)?\W*$",
    r"(?:you|we)(?:'ll| will)? still (?:need|have) to\W*$",
    r"^\W*before (?:you |we )?"
    r"(?:merge|merging|deploy(?:ing)?|ship(?:ping)?|release|releasing|launch(?:ing)?)\W*$",
    before="",
)
# A heading in a plan or a design, over what it leaves for another time.
FUTURE_HEADING = re.compile(r"\W*future (?:extensions?|enhancements?|improvements?)\W*$")
# A heading over steps that the user takes out of our sight.
BY_HAND_HEADING = any_of(_BY_HAND, r"you(?:'ll| will)? still (?:need|have) to")
# What introduces a list that describes something, and asks for nothing.
DESCRIBING_HEADING = any_of(r"repro\w*|scenario|example|flow|what i did|to see|happens?|when i|usage|how to")
# A heading over what comes straight after.
NEXT_HEADING = re.compile(r"\W*(?:next steps?|next up|what's next|remaining)\W*$")
# A heading over the commands that will show that a plan worked.
CHECKS_HEADING = re.compile(r"\W*(?:\d+\W+)?(?:verif\w+|validation|test plan|testing|acceptance)\b")
# "Next, I'll add the tests"
NEXT_MOVE = re.compile(rf"{OPENER}(?:next|after that),? (?:i|we){_WILL} ")
# The agent leaves a part of its work to the user.
HANDED_OVER = re.compile(rf"{OPENER}(?:note(?: that|:) )?you(?:'ll| will)?(?: also)? (?:need|have) to .*[^:]$")
# Words to trim from the start of a to-do, such as "ok, remind me to".
PREAMBLE = re.compile(
    rf"{OPENER}(?:(?:can you |could you )?remind (?:me|us) to|(?:don't|do not) (?:let me )?forget to|remember to"
    rf"|(?:i|we|you)(?:{_WILL})?(?: still| also| really)* (?:need to|have to|should|must)|still need to"
    rf"|next,? (?:i|we){_WILL})?(?: also)? ?"
)
# A sentence that says by itself that work is left.
OBLIGATION = any_of(
    r"(?:^|(?:i|we|you)(?:'ll| will)? )still (?:need|have) to",
    r"still (?:to do|to be done|needs (?:doing|fixing)|outstanding|unimplemented)",
    r"(?<!we )(?<!i )(?<!you )(?:don't|do not) (?:let me )?forget",
    r"remind (?:me|us) (?:to|about)",
    r"(?:on|to) (?:the|my|our) (?:to-?do list|backlog)",
    r"(?:someone|somebody) (?:needs to|has to|should|will have to)",
    r"(?:as|for|in|to|be) (?:an? )(?:[\w-]+ )?follow[- ]?up(?! (?:commit|question|prompt|message|call|request|turn))",
    r"(?:deferred|postponed|left)(?: \w+)? "
    r"(?:to|for|until) (?:another|a separate|(?:a )?(?:follow[- ]?up|later|future))",
    r"(?:worth \w+ing|be (?:fixed|tracked|handled|addressed|done))(?: \w+)? separately",
    r"(?:issue|bug|problem)\b.* out of scope for",
    r"(?:i|we)(?:'ll| will) follow up(?! with (?!.* (?:on|about) ))",
    r"(?:is|as|for|that's) (?:a )?future (?:work|enhancement|task)",
)
# The status of an item in a list or table: "Retry limit - deferred".
STATUS = re.compile(
    r"(?:^|[-—–,:(] ?)(?:deferred|postponed|not (?:yet )?done|to-?do|follow[- ]up|future work)(?=\W*$| ?[-—–(:,])"
)
# With LATER, this makes a sentence a to-do.
INTENTION = any_of(
    r"(?:i|we|you)(?: also| really| just)? (?:needs? to|have to|should|must|ought to|gotta)",
    rf"(?:i|we){_WILL}|let'?s|need to|remember to",
    r"(?:i |i've |i have |we )(?:left|deferred|skipped|postponed)",
)
LATER = any_of(
    r"(?:later|tomorrow|tonight|at some point|some ?day|another day)(?=\W*$|,| (?:so|but|when|once|if|though)\b)",
    r"next (?:week|sprint|month|session|pr|quarter)",
    r"(?:on|by|before) (?:mon|tues|wednes|thurs|fri|satur|sun)day",
    r"(?:in|as|for) (?:another|(?:a |its own )?(?:separate|later|future)) "
    r"(?:pr|pull request|mr|change|ticket|task|exercise|day|time|session|release)",
    r"(?:before|after) (?:\w+ ){0,3}"
    r"(?:release|releasing|launch(?:ing)?|tag|go(?:es|ing)? live|announc(?:e|ing|ement))",
)
# Offers, advice and conditions are not commitments.
UNCOMMITTED = any_of(
    r"let me know|feel free|would you like|want me to|happy to|up to you|if you(?:'d)? (?:want|like|prefer|need|wish)",
    r"if (?:desired|needed|necessary)|optional(?:ly)?|consider|maybe|perhaps|might|could|whether",
    r"i'd (?:call|say|suggest)",
    r"^(?:if|when(?:ever)?|unless|or)|otherwise",
)
NOT_WORTH_IT = any_of(r"minor|nit(?:pick)?|cosmetic|low[- ](?:severity|risk)")
# The agent's last question leaves a choice open, and is not about routine steps such as committing.
CHOICE = any_of(
    r"which (?:\w+ ){0,2}(?:do|would|should) (?:you|we|i)",
    r"(?:want me to|like me to|shall i|should i) (?:also )?(?:implement|proceed|finish|make|add|fix|apply|refactor)",
)
OFFER = re.compile(rf"{OPENER}(?:(?:do you |would you )?(?:want|like) me to|shall i|should i) (?:also )?")
# What is offered was described elsewhere: "Want me to make that change?"
UNNAMED_WORK = re.compile(r"\w+ (?:with )?(?:it|that|this|these|those|them)\b")
ROUTINE = any_of(r"commit\w*|push|pr|pull request|merge")
NOTHING_TO_DO = any_of(
    r"no need|no longer|(?:don't|doesn't|won't|not|never) (?:need|have to)",
    r"(?:nothing|none|no \w+) (?:else |is |are )?(?:left|remain\w*|outstanding|to do|still)",
    r"^(?:none|nothing|n/a)",
)
# The subject is in an earlier sentence: "That's worth fixing separately".
POINTS_BACK = re.compile(
    rf"{OPENER}(?:(?:that|this|it|these|those|they)(?:'s|'re| is| are| can| should| was)|worth)\b"
    r"|.*?\b(?:leave|do|park|defer|fix|at|to|bump|tackle|handle) (?:this|that|it)(?= (?:for|as|in|to|later|tomorrow)\b)"
)
# The user cancels a to-do.
CALLED_OFF = any_of(
    r"never ?mind|scratch that|(?<!n't )(?<!me )forget (?:about|the)|skip the|no need (?:to|for)|no longer need\w*",
    r"(?:don't|do not) (?:need|bother|worry about|run)|ignore my last \w+",
)

# Ruling things out

_NO_ORDER = r"mind|worry|forget|know|think|see|understand|care|remember|get|have|seem|we|you|be|\w+(?<!e)ed|seen|heard"
# "We won't add an ORM" is a choice, unlike "we won't notice the failure".
_CHOSEN = r"(?:us(?:e|ing)|(?:add|adopt|support|touch)(?:ing)?|(?:introduc|chang)(?:e|ing)|(?:switch|mov|go)\w* to)\b"
# It follows what is ruled out.
NO_OPTION = r" (?:(?:is|are)(?: not|n't) an option|(?:is|are) off the table)"
# What is ruled out follows the match.
VETO = re.compile(
    rf"(?:^\W*|, |; | - |^{OPENER}{_VERB} .*? (?=but do)){OPENER}(?:no )?(?P<order>"
    rf"(?:don'?t|do not|never|let'?s not|(?:we|you) (?:must|should)(?: not|n't| never)) (?!(?:{_NO_ORDER})\b)"
    r"|no need |(?:we|i) (?:don'?t|do not) (?:need|want) |stop (?=\w+ing )|avoid "
    r"|(?:we|i)(?:'ve| have)? (?:decided against|ruled out) |(?:we|i)(?:'d| would) (?:rather|prefer)(?: you| we)? not "
    rf"|we(?: won'?t| will (?:not|never)|(?:'re| are) not going to) (?={_CHOSEN})"
    # "We're not using the result" and "we can't use foo any more" report a fault.
    rf"|we(?:(?:'re| are) not| aren't| can'?t| cannot) (?={_CHOSEN} (?!the |.*\bany ?(?:more|where)))"
    rf"|(?=[\w.+#-]+(?: [\w.+#-]+){{0,2}}{NO_OPTION})"
    r"|no (?:more |new )?(?!errors|problems|issues|changes|results|tests)(?=\w+s (?:in|here|for|please|apart)\b)"
    r"|let'?s skip |skip (?=(?:the|that|this|it|all|any|\d+)\b)|leave (?=(?:it|that|them|the others)\b)"
    r"|(?:keep|leave) (?=[^,]+ (?:unchanged|untouched|alone|as (?:it )?is)\b)"
    r"|(?:use|(?:the )?only) [^,]+, not )"
)
# An order that lasts for one step of the work, unless it also has FOR_GOOD.
FOR_THE_MOMENT = any_of(
    "anything|for now|right now|this time|yet|first|today|(?:at|for) the moment",
    r"(?:not|don'?t|need to) (?:commit|push|stash)",
)
FOR_GOOD = any_of("never|ever|until|unless")
# A doubt, a condition or a question, which settles nothing.
UNSETTLED = re.compile(
    r"\b(?:maybe|perhaps|might|probably|whether|suppose|not sure|undecided|leaning|thinking|wonder\w*|i guess|i hope"
    r"|(?:haven't|not|never) (?:yet )?(?:decided|settled|chosen)|(?:if|once|why|until) (?:we|i|you)|what do you think"
    r"|keep (?:going|in mind|an eye|looking|digging)|not (?:forget|worry|jump)|consider|should(?: not|n't)? have)\b"
    rf"|^{OPENER}(?:if|unless|once|when|before|until|say|q(?=:)|question|why|how|what"
    rf"|should(?:n't)?|is|are|does|do (?:we|you))\b|(?:\.\.\.|…)$"
)
ALLOWS = any_of(r"(?:is|are|'s) (?:fine|ok|okay|allowed)|changed my mind|after all|go ahead|you (?:can|may)")
REASON = re.compile(r"(?:because|since|otherwise|it|that|this|they|we)\b[^?]*$")

# Finished work

REPORT = any_of(
    rf"^\W*{OPENER}(?:just |already )?{_PAST}(?= (?!by|on)|:)",
    rf"(?:i|we)(?:'ve| have)?(?: also| just| now| already)* (?:{_PAST}|did)",
    rf"(?:is|are|was|were|been|'s)(?: all| both| now| also| already)* (?:{_PAST}|done|in place|gone|live|complete)",
    r"(?:is|are) (?:now|in(?=[.,;]| and))",
    r"now (?!(?:i|we|let|you|for|that|the)\b)[a-z]+",
    r"(?:done|fixed|now)(?=\W*$)",
    "^done",
)
REPORT_HEADING = any_of(r"done|completed|finished|changes(?: made)?|what (?:i did|changed)|summary", after=r"\W*$")
# Words that stop a clause from counting as a report of finished work.
UNDONE = any_of(
    r"not|\w+n't|cannot|yet|still|will|would|should|could|\w+'ll|needs?|if|once|until|left|skipped|deferred|let me",
    "fail(?:s|ed|ing)?|remains?",
)
STILL_LEFT = any_of(
    r"yet|still|deferred|skipped|follow[- ]up|(?:haven't|didn't|have not|did not)|fail(?:s|ing)?|remains?"
)
ALL_DONE = re.compile(
    rf"{OPENER}(?:(?:all|both)(?: \w+){{0,3}} (?:done|in place|fixed|implemented|complete)|done\W*$|done[,:] all)"
)
