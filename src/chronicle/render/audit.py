"""The audit, as text and as JSON."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from chronicle.api.audit import Audit, AuditedConversation, Expiry, RetentionRule, SecretUse
from chronicle.api.conversations import source_label
from chronicle.render.json import Json
from chronicle.render.text import pluralize
from chronicle.text.dates import iso, local_day
from chronicle.text.splitter import shorten

_MAX_CONVERSATIONS = 5
_MAX_MESSAGES = 3
_IN_APP_FILE = {True: "still in the app's file", False: "gone from the app's file", None: "app's copy unknown"}
_NOT_CHECKED = {
    "other_machine": "from other machines",
    "imported": "imported",
    "saved": "saved as chats, receipts or notes",
    "unknown": "whose app's files are unreadable or excluded",
}
_SECRETS_ADVICE = (
    "Revoke or rotate each one that is real: the model's provider has probably seen it too.",
    "See it in context:        chronicle show ID --all --range MESSAGE   (--raw unmasks it)",
    "Erase it from Chronicle:  chronicle prune --match - --only-messages",
    "That leaves the apps' own files as they are. --json names them.",
)


def audit_json(audit: Audit) -> Json:
    return {
        "secrets": list(map(_secret_json, audit.secrets)),
        "expiring": list(map(_expiry_json, audit.expiring)),
        "retention": list(map(_rule_json, audit.rules)),
        "conversations": audit.whereabouts.total(),
        "only_in_chronicle": len(audit.only_in_chronicle),
        "only_in_chronicle_ids": [conversation.id for conversation in audit.only_in_chronicle],
        "not_checked": {name: count for name, count in audit.whereabouts.items() if name in _NOT_CHECKED},
    }


def audit_headlines(audit: Audit) -> list[str]:
    """The three numbers."""
    holding = len({use.conversation.id for use in audit.secrets})
    secrets = pluralize(audit.secret_count, "secret") + (f" in {pluralize(holding, 'conversation')}" if holding else "")
    expiring = f"{pluralize(len(audit.expiring), 'conversation')} that an app will delete"
    if audit.expiring:
        expiring += f", starting {_when(audit.expiring[0], audit)}"
    if paused := dict.fromkeys(source_label(rule.source) for rule in audit.rules if rule.problem):
        expiring += f" (not counting {' and '.join(paused)}, whose settings are damaged)"
    return [secrets, expiring, f"{pluralize(len(audit.only_in_chronicle), 'conversation')} only in Chronicle"]


def audit_sections(audit: Audit) -> list[tuple[str, list[str]]]:
    """Each headline, with its details."""
    secrets = [line for _, uses in groupby(audit.secrets, lambda use: use.secret) for line in _secret_lines([*uses])]
    advice = ["", *_SECRETS_ADVICE] if secrets else []
    rules = [line for rule in audit.rules for line in _rule_lines(rule, audit)]
    return list(zip(audit_headlines(audit), [secrets + advice, rules, [*_archive_lines(audit)]], strict=True))


def _secret_lines(uses: Sequence[SecretUse]) -> Iterator[str]:
    groups = [list(group) for _, group in groupby(uses, lambda use: use.conversation)]
    groups.sort(key=lambda group: not group[0].in_app_file)
    yield uses[0].kind + (f", the same in {len(groups):,} conversations" if len(groups) > 1 else "")
    for group in groups[:_MAX_CONVERSATIONS]:
        numbers = [str(use.message) for use in group if use.message is not None]
        more = f" and {len(numbers) - _MAX_MESSAGES:,} more" if len(numbers) > _MAX_MESSAGES else ""
        where = f"message{'s' * (len(numbers) > 1)} {', '.join(numbers[:_MAX_MESSAGES])}{more}" if numbers else "title"
        states = {use.in_app_file for use in group}
        state = next(text for state, text in _IN_APP_FILE.items() if state in states)
        yield f"  {_conversation_line(group[0].conversation)} · {where} · {state}"
    yield from _rest(len(groups))


def _rule_lines(rule: RetentionRule, audit: Audit) -> Iterator[str]:
    app = source_label(rule.source)
    limits = [f"after {rule.max_days:,.10g} day{'s' * (rule.max_days != 1)} unused"] if rule.max_days else []
    limits += [f"beyond a project's newest {rule.max_count:,}"] if rule.max_count else []
    if rule.problem:
        yield f"{app} deletes nothing until {rule.file} is fixed: {rule.problem}."
    else:
        yield f"{app} deletes conversations {', or '.join(limits)}." if limits else f"{app} keeps its conversations."
    due = [expiry for expiry in audit.expiring if expiry.deletion.rule == rule]
    for expiry in due[:_MAX_CONVERSATIONS]:
        yield f"  {_conversation_line(expiry.conversation)} · goes {_when(expiry, audit)}"
    yield from _rest(len(due))
    if due or rule.problem:
        verb = "an administrator must set" if rule.is_managed else "set"
        yield f"  To keep them, {verb} {rule.keep_with} in {rule.file}"


def _archive_lines(audit: Audit) -> Iterator[str]:
    if deleted := audit.only_in_chronicle:
        yield "No app on this machine has them any more."
        yield from (f"  {_conversation_line(conversation)}" for conversation in deleted[:_MAX_CONVERSATIONS])
        yield from _rest(len(deleted))
        yield "  To keep a second copy, run `chronicle backup FILE`."
    counts = [f"{count:,} {_NOT_CHECKED[name]}" for name, count in audit.whereabouts.items() if name in _NOT_CHECKED]
    if counts:
        yield f"Not counted: {'; '.join(counts)}."


def _rest(count: int) -> list[str]:
    return [f"  and {count - _MAX_CONVERSATIONS:,} more, which --json lists"] if count > _MAX_CONVERSATIONS else []


def _when(expiry: Expiry, audit: Audit) -> str:
    return "when the app next runs" if expiry.deletion.time <= audit.time else f"on {local_day(expiry.deletion.time)}"


def _conversation_line(conversation: AuditedConversation) -> str:
    facts = conversation.id, local_day(conversation.ended), conversation.source, shorten(conversation.project, 30)
    return " · ".join(filter(None, facts))


def _secret_json(use: SecretUse) -> Json:
    return {
        "kind": use.kind,
        "id": use.conversation.id,
        "message": use.message,
        "secret": use.secret,
        "source": use.conversation.source,
        "in_app_file": use.in_app_file,
        "file": use.file or None,
    }


def _expiry_json(expiry: Expiry) -> Json:
    conversation, deletion = expiry.conversation, expiry.deletion
    return {
        "id": conversation.id,
        "source": conversation.source,
        "expires": iso(deletion.time),
        "file": deletion.file,
        "setting": deletion.rule.setting,
        "settings_file": deletion.rule.file,
    }


def _rule_json(rule: RetentionRule) -> Json:
    return {
        "source": rule.source,
        "max_days": rule.max_days,
        "max_count": rule.max_count,
        "setting": rule.setting,
        "settings_file": rule.file,
        "keep_with": rule.keep_with,
        "managed": rule.is_managed,
        "problem": rule.problem or None,
    }
