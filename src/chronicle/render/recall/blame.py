"""The conversations behind a file, a line, a commit or a pull request, as text and as JSON."""

from functools import partial

from chronicle.activity.git import Commit
from chronicle.paths import basename
from chronicle.recall.blame import Blame
from chronicle.recall.changes import ChangeBlame
from chronicle.recall.file_history import FileHistory
from chronicle.recall.repository import Revision
from chronicle.render.answer import Answer
from chronicle.render.json import Json, info_json
from chronicle.render.recall.parts import conclusion_line, edit_json, edit_label, message_line, quote_json, showing
from chronicle.render.text import clip_middle, conversation_line, one_line, pluralize
from chronicle.text.dates import iso, local_day


def blame_answer(blame: Blame | ChangeBlame) -> Answer:
    return _file_answer(blame) if isinstance(blame, Blame) else _change_answer(blame)


def blame_json(blame: Blame | ChangeBlame) -> Json:
    """Every kind of target gives the same keys."""
    if isinstance(blame, Blame):
        file, finding = blame, str(blame.finding)
    else:
        file = Blame(path=blame.target, finding="file", changed_by=blame.total, candidates=blame.candidates)
        kind = "pull_request" if blame.is_pull_request else "commit"
        finding = "ambiguous" if blame.candidates else kind if blame.is_matched else f"{kind}_unmatched"
    revision = blame.revision
    return {
        "path": file.path,
        "line": file.line,
        "line_text": file.line_text or None,
        "finding": finding,
        "hits": list(map(_history_json, blame.histories)),
        "changed_by": file.changed_by,
        "read_by": file.read_by,
        "candidates": file.candidates,
        "former_paths": file.former_paths,
        "commit": revision and {"hash": revision.hash, "subject": revision.subject, "time": iso(revision.authored)},
    }


def _file_answer(blame: Blame) -> Answer:
    path = clip_middle(blame.path, 300)
    if blame.finding == "ambiguous":
        return Answer(f"{path} could be any of {len(blame.candidates)} files. Give more of its path:{_listed(blame)}")
    text = f"`{one_line(blame.line_text, 200)}`" if blame.line_text else "a blank line"
    if blame.revision:
        text += f", from commit {_revision_text(blame.revision)}"
    counts = "never changed by an agent's edit"
    if blame.changed_by:
        counts = f"changed in {pluralize(blame.changed_by, 'conversation')}"
    if blame.read_by:
        counts += f", and only read in {pluralize(blame.read_by, 'conversation')}"
    counts += showing(len(blame.histories), blame.changed_by + blame.read_by)
    if blame.former_paths:
        counts += f". It used to be {one_line(', '.join(blame.former_paths), 200)}"
    openings = {
        "file": f"{path} was {counts}.",
        "line": f"{path}:{blame.line} is {text}. It was written in:",
        "line_unmatched": f"{path}:{blame.line} is {text}, which no recorded edit wrote: a person or a command may "
        f"have. The file was {counts}.",
        "unreadable": f"{path} can't be read here, so line {blame.line} can't be matched. The file was {counts}.",
        "past_the_end": f"{path} has {pluralize(blame.line_count, 'line')}, so line {blame.line} is past its end.",
        "outside": f"No conversation read or changed {path}, which is outside every known project.",
        "untouched": f"No conversation read or changed {path}, in any checkout of its project. "
        "For a file of another project, give its full path or name the project.",
    }
    if blame.lacks_git:
        openings["untouched"] = f"No conversation used the name {path}. Git could not be asked for its earlier names."
    items = [partial(_file_history_text, history, blame.finding == "line") for history in blame.histories]
    return Answer(openings[blame.finding], items)


def _change_answer(blame: ChangeBlame) -> Answer:
    revision = blame.revision
    if blame.candidates:
        return Answer(f"{blame.target} could be any of these pull requests. Give its URL:{_listed(blame)}")
    if blame.is_pull_request:
        name, verb = f"pull request {blame.target}", "opened"
        name += f" (merged as {revision.hash[:10]} on {local_day(revision.committed)})" if revision else ""
    else:
        name, verb = f"commit {_revision_text(revision) if revision else blame.target}", "made"
    unrecorded = f"No conversation is recorded as having {verb} {name}"
    if blame.is_matched:
        opening = f"{pluralize(blame.total, 'conversation')} behind {name}{showing(len(blame.histories), blame.total)}."
        if not any(history.made for history in blame.histories):
            opening += f" No agent is recorded as having {verb} it, but these edits are in it."
    elif not blame.has_git:
        opening = f"{unrecorded}. Git could not be asked here, so its lines can't be traced."
    elif not revision:
        lacking = "no merge of it" if blame.is_pull_request else "no such commit"
        opening = (
            f"{unrecorded}, and Git has {lacking} here, so its lines can't be traced. Fetch it, or name its project."
        )
    else:
        opening = f"{unrecorded}, and no recorded edit is in it."
        if blame.histories:
            opening += " These only changed the same files shortly before it, and may be unrelated."
    return Answer(opening, [partial(_change_history_text, history, blame) for history in blame.histories])


def _listed(blame: Blame | ChangeBlame) -> str:
    return "".join(f"\n  {clip_middle(candidate, 200)}" for candidate in blame.candidates[:10])


def _revision_text(revision: Revision) -> str:
    return f'{revision.hash[:10]} ("{one_line(revision.subject, 100)}", {local_day(revision.authored)})'


def _file_history_text(history: FileHistory, show_replaced_lines: bool, detail: int) -> str:
    if not (edits := history.edits):
        return _history_text(history, [f"  [{history.message.number}] only read it"], detail)
    added, removed = sum(len(edit.added) for edit in edits), sum(len(edit.removed) for edit in edits)
    times = f" {len(edits)} times" if len(edits) > 1 else ""
    extent = f": +{added} -{removed} lines" if added or removed else ""
    lines = [f"  [{history.message.number}] {edit_label(edits[-1])}{times}{extent}"]
    if show_replaced_lines:
        lines += [f"      - {one_line(line, 130)}" for line in edits[0].removed[:detail]]
    return _history_text(history, lines, detail)


def _change_history_text(history: FileHistory, blame: ChangeBlame, detail: int) -> str:
    lines = []
    if edits := history.edits:
        names = ", ".join(dict.fromkeys(basename(edit.path) for edit in edits))
        share = f"wrote {history.line_count} of its {pluralize(blame.line_count, 'distinctive line')}, in"
        lines.append(message_line(edits[-1].message, share if history.line_count else "edited", names, 60 * detail))
    if isinstance(made := history.made, Commit):
        label = " ".join(filter(None, ("committed", made.hash, made.branch and f"on {one_line(made.branch, 60)}")))
        if made.hash and blame.revision and not blame.revision.hash.startswith((made.hash, *made.amended)):
            label += f", since rewritten as {blame.revision.hash[:10]}"
        lines.append(message_line(made.message, label, made.subject, 60 * detail))
    elif made:
        lines.append(message_line(made.message, f"opened {one_line(made.url, 150)}", made.title, 60 * detail))
    return _history_text(history, lines, detail)


def _history_text(history: FileHistory, work: list[str], detail: int) -> str:
    requests = history.requests[-detail:]
    asked = [message_line(request, "asked", request.text, 60 + 80 * detail // len(requests)) for request in requests]
    said = [conclusion_line(history.conclusion, 100 * detail)] if history.conclusion and detail > 1 else []
    return "\n".join([conversation_line(history.conversation), *asked, *work, *said])


def _history_json(history: FileHistory) -> Json:
    return info_json(history.conversation) | {
        "changed": bool(history.edits),
        "message": history.message.number,
        "requests": list(map(quote_json, history.requests)),
        "edits": [edit_json(history.conversation, edit) for edit in history.edits],
        "conclusion": quote_json(history.conclusion),
        "made": history.made is not None,
        "lines_written": history.line_count or None,
    }
