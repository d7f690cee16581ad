"""The phrases with which users and agents mark a to-do, a decision or finished work.

All are matched against `Statement.wording`, which is in lower case.
"""

import re

from chronicle.text.english import IRREGULAR_PAST, WORK_VERBS


def _any(*phrases: str, before: str = r"\b", after: str = r"(?![\w'])") -> re.Pattern[str]:
    """A pattern for any of the phrases, by default as whole words."""
    return re.compile(f"{before}(?:{'|'.join(phrases)}){after}")


_VERB = f"(?:{'|'.join(sorted(WORK_VERBS))})"
_PAST = rf"(?:(?!need|tried|asked|looked|wanted|noticed)[a-z-]{{2,}}ed|{'|'.join(IRREGULAR_PAST)}|set|put|split)"
_WILL = r"(?:'ll| will|'m going to|'re going to| am going to| are going to|'m gonna|'re gonna)"
_OPENER = (
    r"(?:(?:ok|okay|yeah|yep|nah|thanks|so|and|also|oh|then|please)[ ,—]+|(?:yes|no|right|good|great|fine|cool), )*"
)
_REMAINING_WORK = (
    r"to-?dos?|to do|action items?|next steps?|next up|follow[- ]?ups?|open (?:items?|tasks?|work)|loose ends?"
    r"|remaining(?: work| tasks?| items?| steps?)?|outstanding(?: work| items?)?|pending(?: tasks?)?"
    r"|still (?:open|missing|needed|to do|outstanding|pending)|(?:what's |what is )?left(?: to do| for \w+)?"
    r"|not (?:yet )?(?:done|implemented)(?: yet)?|what remains|what's next|future work|for later"
    r"|(?:things? )?(?:on your (?:side|end)|left for you)"
)

# To-dos

# "Add a retry"
IMPERATIVE = re.compile(rf"{_OPENER}{_VERB}\b(?!:)")
# "TODO: …", "Next step - …"
TODO_LABEL = _any(
    rf"(?:(?:one|a|two|the|another|suggested|my|your|only) )*(?:{_REMAINING_WORK}|reminder|note to self)",
    before=rf"^\W*{_OPENER}",
    after=r"(?: \([^()]*\)|\(\w+\)|,[^:]{1,30}| (?:for|before|after|on) [^:]{1,30})?(?::| [-—–]) +",
)
# A heading over a list of to-dos, such as "Next steps" or "Before you merge".
TODO_HEADING = _any(
    rf"(?:{_REMAINING_WORK})(?: (?:for|before|after|on|from|in|is|are|i|you|we|that)\b.*)?\W*$",
    r"(?:you|we)(?:'ll| will)? still (?:need|have) to",
    r"before (?:you |we )?(?:merg|deploy|ship|releas|launch)\w*",
    r"(?:things?|steps?|items?|tasks?) (?:remain|for you|you(?:'ll)? need to do|i (?:didn't|haven't|couldn't))\w*",
    r"remains?\W*$",
)
PLAN_HEADING = _any("plan", "i'll", "i will", "we need to", "tasks?")
# A heading over a list that is not work to do.
NOT_A_PLAN = _any(
    *("options?", "ways?", "approaches", "alternatives?", "either", "could", "can", r"reproduc\w+", "repro"),
    *("how to", "usage", "example", "template", "commits?", "changelog", "optional", "ideas?", "possible"),
)
# A checkbox from a pull request or issue template.
TEMPLATE_BOX = re.compile(r"i(?: have|'ve| agree| am| read| searched)\b|my (?:code|changes?)\b|(?:bug fix|breaking)\b")
# Words to trim from the start of a to-do, such as "ok, remind me to".
TODO_PREAMBLE = re.compile(
    rf"{_OPENER}(?:(?:can you |could you )?remind (?:me|us) to|(?:don't|do not) (?:let me )?forget to|remember to"
    rf"|(?:next,? )?(?:i|we|you)(?:{_WILL})?(?: still| also| really)* (?:need to|have to|should|must)|still need to"
    rf"|next,? (?:i|we){_WILL}|let's)?(?: also)? ?"
)
REMINDER = _any(r"(?<!we )(?<!i )(?<!you )(?:don't|do not) (?:let me )?forget")
# A sentence that says by itself that work remains.
OBLIGATION = _any(
    r"still (?:needs?|ha(?:ve|s) to|to (?:do|be)|owe|outstanding|unimplemented|not (?:done|implemented|covered))",
    REMINDER.pattern,
    r"remind (?:me|us) (?:to|about)",
    r"(?:remains?|left|yet) to (?:do|be)",
    r"(?:all that's|only thing|what's|last thing) (?:left|remaining)",
    r"(?:the |our |your )next (?:step|task) (?:is|will be|would be)",
    r"(?:on|to) (?:the|my|our) (?:to-?do list|list|backlog)",
    r"(?:i|we) (?:haven't|have not|didn't|did not) (?:yet|get to|got to|gotten to)",
    r"(?:someone|somebody) (?:needs to|has to|should|will have to)",
    r"(?:you|we)(?:'ll| will)(?: also| still)? (?:need|have|want) to",
    r"(?:needs? to|has to|must) (?:be|happen) (?:\w+ ){0,4}before|needs (?:fixing|doing|updating|cleaning)",
    r"(?:which|that) i (?:haven't|didn't) (?:done|do|written|write|run)",
    r"(?:is|are|remains?)(?: still)? (?:untested|unverified|unimplemented|unfinished|unresolved|a stub|a placeholder)",
    r"(?:skipped|stubbed|disabled|hard-?coded|commented out|left|leave|leaving|park(?:ed)?)\b.* for now",
    r"can wait (?:till|until|for)",
    r"left for you|i(?:'ve)? left (?:it|that|this|them) (?:alone|as is|untouched)",
)
# The agent asks the user to do something: "Please rotate the key".
HANDED_OVER = re.compile(
    r"(?:please|before (?:you |we )?(?:merg|deploy|ship|releas)\w*[^,]*,(?: please)?) "
    rf"(?!make|try|tell|confirm){_VERB}\b"
)
NOT_YET = re.compile(rf"\b(?:haven't|hasn't|isn't|aren't|not|no|didn't) (?:been )?(?:{_PAST}|tests?)\b.*\byet\b")
# With LATER, this makes a sentence a to-do.
INTENTION = _any(
    r"(?:i|we|you)(?: also| really| just)? (?:needs? to|have to|should|must|ought to|gotta|can|want to)",
    rf"(?:i|we){_WILL}",
    rf"(?:^|, )(?:will|gonna) \w+|should be {_PAST}",
    *("let's", "need to", "needs", "remember to", "make sure", "be sure to", "worth"),
    r"(?:i |i've |i have |we )(?:left|deferred|skipped|postponed)",
    "^(?:leave|park|defer|save)",
)
# The user takes on a task: "I need to rotate the key".
OWN_TASK = _any(
    rf"(?:i(?: also)? (?:need to|have to|must|should)|(?:^|i )gotta|i{_WILL}) "
    r"(?!(?:be|have|say|admit|see|know|understand|think|try|use|go|take|stick|keep|stay|leave|let|wait|pass|paste|give"
    r"|just|probably|never|not|need|assume|trust|make do)\b)[a-z-]+"
)
LATER = _any(
    r"separately|later|tomorrow|tonight|afterwards?|eventually|at some point|some ?day|another day",
    r"next (?:week|sprint|month|time|release|session|pr|quarter)",
    r"(?:on|by|before|until) (?:mon|tues|wednes|thurs|fri|satur|sun)day",
    r"(?:this|in the) (?:afternoon|evening|morning|week|sprint)",
    r"(?:in|as|for) (?:a |an |its own |the )?(?:separate|follow[- ]?up|later|future|another)",
    r"(?:before|after|once) (?:\w+ ){0,3}"
    r"(?:merg|deploy|ship|releas|launch|land|tag|cut|(?:re)?submit|publish|go(?:es|ing)? live|announc)\w*",
)
# "Next, I'll add the tests"
NEXT_MOVE = re.compile(rf"{_OPENER}(?:next|after that),? (?:i|we){_WILL}|(?:i|we){_WILL} .* next\W*$")
# An agent's offers and advice are not to-dos.
OFFER = _any(
    r"let me know|feel free|would you like|want me to|happy to|i (?:can|could)",
    r"if you(?:'d)? (?:want|like|prefer|need|ever|wish)",
)
ADVICE = _any(
    r"(?:you|we) (?:can|could|might|may)|optional(?:ly)?|consider",
    r"^(?:if|when(?:ever)?|unless|in general)|otherwise|every time|each time|whenever|once per|now and then",
)
# A question whose answer is a set of instructions, and not a list of to-dos.
HOW_TO = re.compile(
    rf"{_OPENER}(?:how (?:do|does|can|would|should|to)|what(?:'s| is| does| are) (?!.*\b(?:left|next|remain))|explain)"
)
NOTHING_TO_DO = _any(
    r"no need|no longer|(?:don't|doesn't|won't|not|never) (?:need|have to)",
    r"(?:nothing|none|no \w+) (?:else |is |are )?(?:left|remain\w*|outstanding|to do|still)",
    r"^(?:none|nothing|n/a)",
)
# The user cancels a to-do.
CALLED_OFF = _any(
    r"never ?mind|scratch that|(?<!n't )(?<!me )forget (?:about|the)|skip the|no need (?:to|for)|no longer need\w*"
)

# Finished work

REPORT = _any(
    rf"^\W*{_OPENER}(?:just |already )?{_PAST}(?= (?!by|on)|:)",
    rf"(?:i|we)(?:'ve| have)?(?: also| just| now| already)* (?:{_PAST}|did)",
    rf"(?:is|are|was|were|been|'s)(?: all| both| now| also| already)* (?:{_PAST}|done|in place|gone|live|complete)",
    r"(?:is|are) (?:now|in(?=[.,;]| and))",
    r"now (?!(?:i|we|let|you|for|that|the)\b)[a-z]+",
    r"(?:done|fixed|now)(?=\W*$)",
    "^done",
)
REPORT_HEADING = _any(r"done|completed|finished|changes(?: made)?|what (?:i did|changed)|summary", after=r"\W*$")
# Words that stop a clause from counting as a report of finished work.
UNDONE = _any(
    r"not|\w+n't|cannot|yet|still|will|would|should|could|\w+'ll|needs?|if|once|until|left|skipped|deferred|let me",
    "fail(?:s|ed|ing)?",
)
ALL_DONE = re.compile(
    rf"{_OPENER}(?:(?:all|both)(?: \w+){{0,3}} (?:done|in place|fixed|implemented|complete)|done\W*$|done[,:] all)"
)
# Words to trim from the start of a report, such as "Done:".
REPORT_PREAMBLE = re.compile(r"(?:(?:yes|no|done|ok|okay|sure|right|perfect|great)(?:[:,]| [-—–]) +)?")
PLEASANTRY = re.compile(
    r"(?:(?:all )?done|perfect|great|excellent|sure|ok|okay|yes|no|right|agreed|understood|got it|thanks|noted"
    r"|good (?:catch|question|point|call)|great question|will do)\W*$"
    r"|(?:here's|here is|here are|let me|you're (?:absolutely )?(?:right|welcome)|i apologi[sz]e|sorry|apologies)\b"
)

# Decisions

_CHOOSE = r"go with|stick (?:with|to)|stay (?:with|on)|settle on|standardi[sz]e on|switch to|move to|adopt"
_CHOOSE_TO = rf"{_CHOOSE}|use|keep|drop|ditch|go for|not (?:use|add|do|go|support|bother)|store|pin"
DECISION_LABEL = re.compile(rf"{_OPENER}(?:final |design |the )?(?:decision|decided|verdict|final call)(?::| [-—–]) +")
DECISION_HEADING = _any(r"decisions?(?: made| so far)?\W*$", r"we (?:decided|agreed)(?: on)?\W*$")
DECISION_PREAMBLE = re.compile(rf"{_OPENER}(?:let'?s (?:just )?)?")
DECISION = _any(
    r"(?:i|we|team)(?:'ve| have| has)?(?: all| also| finally)? (?:decided|settled on|opted|chosen?|went with)",
    r"(?:we|team)(?:'ve| have)? agreed (?:on|to|that)|^decided (?:to|on|against)",
    rf"we{_WILL}(?: just)? (?:{_CHOOSE_TO})|i{_WILL}(?: just)? (?:go with|stick with)",
    r"(?:we're|we are|i'm|i am) (?:going with|sticking|staying|switching|dropping|keeping|standardi[sz]ing|moving to)",
    rf"(?:i|we) (?:kept|used|picked) .*\b(?:instead of|rather than)|off the table|(?:we|i){_WILL} hold off",
    r"^(?:going|sticking) with|the decision (?:is|was)|that settles it",
    rf"^{_OPENER}(?!(?:wh\w+|how|as|the way|t?here|yes|no|so|but|and|sure|now|if)\b)"
    r"(?:[\w.+#-]+ ){1,3}it is(?=[.,!:]| then|$)",
)
# These count only when the user says them.
USERS_DECISION = _any(
    rf"let'?s(?: just)? (?:{_CHOOSE_TO}|do (?:option|the (?:first|second|third|former|latter)))",
    rf"^{_OPENER}(?:just )?(?:go with|go for|stick (?:with|to)|stay (?:with|on))",
    rf"^{_OPENER}(?:just )?(?:use|keep) .*\b(?:instead|rather than|, not|then\W*$)",
    rf"^{_OPENER}(?:no [\w -]+ then|option (?:\d|[a-d])(?=[.,!]|$| please| then))",
    r"(?:^|[,:] )(?:the )?[\w.-]+ stays(?=[.,;]|$| as| for)",
    r"^[\w -]{2,30}, no (?!code|rush|problem|idea|luck|worries|errors?)[\w -]{2,30}(?<! yet)(?=[.,]|$)",
    r"from now on|going forward|from here on|change of plans?|(?:we're|we are) not (?:going to|doing|using)|we won't",
)
# Words that show a choice is still being weighed.
UNSETTLED = _any(
    r"maybe|perhaps|might|probably|whether|suppose|not sure|undecided|leaning|thinking (?:of|about)|wondering",
    r"(?:haven't|not|never) (?:yet )?(?:decided|settled|chosen)",
    r"^(?:if|unless|once|when|before|until|say)|(?:if|once|why|when|until|before) (?:we|i|you)",
    r"keep (?:going|in mind|an eye|looking|digging)|not (?:forget|worry)|move to the next",
)
# A question that offers a choice, unless it starts like a FACTUAL one.
ALTERNATIVES = _any(r"or\b.*\?$", r"either\b.* or", r"torn between", r"vs")
FACTUAL = _any(r"is (?:it|this|that)|are (?:you|they)|does|did|was|were|do you (?:see|get|have)|why|what's the diff\w+")
# A short answer to such a question: "Postgres then."
CONCLUSION = re.compile(r"(?!and|but|until|even|since)(?:[\w.+#-]+ ){1,5}then[.!]?$")
RECOMMENDATION = _any(
    r"i(?:'d| would)? (?:recommend|suggest)|i(?:'d| would) (?!need|have|like)\w+|my (?:recommendation|pick)"
)
# The user accepts a RECOMMENDATION.
ASSENT = re.compile(
    rf"{_OPENER}(?:agreed|sounds good|makes sense|go ahead|go for it|(?:let's )?(?:do|go with) (?:that|it))"
    r"(?:[,.!]|$| then)"
)
