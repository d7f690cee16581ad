"""Makes the agent's replies readable: citation markers go, and a review's JSON becomes prose."""

import re

from chronicle.model import Message
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.dialogue import Markers, demote_to_notice, rewrite, strip_citations
from chronicle.sources.kit.fields import as_string, dig, get_dicts, get_str

_MARKERS = Markers(
    r"<oai-mem-citation>(?:(?:(?!<oai-mem-citation>).)*?</oai-mem-citation>|\s*<citation_entries>.*)"
    r"|::?codex-(?:(?:file|terminal|image)-citation|annotation)(?P<label>\[[^\[\]\n]*\])?"
    r'\{(?P<attributes>(?:[^{}"\n]|"[^"\n]*")*+)\}'
)
_CITED_PATH = re.compile(r'\bpath="([^"]*)"')
_REVIEW_FIELDS = frozenset({"findings", "overall_correctness", "overall_explanation", "overall_confidence_score"})


def clean_reply(message: Message) -> None:
    text = strip_citations(message.text)
    if "-citation" in text or "codex-annotation" in text:
        text = _MARKERS.replace(text, _replace_marker)
    if message.aside == "subagent":
        text = review_prose(text) or text
    if text == message.text:
        return
    if text.strip():
        rewrite(message, text.strip())
    else:
        demote_to_notice(message, "citation")


def review_prose(review: object) -> str:
    """Return a review, which is an object or its JSON, as prose. Anything else gives an empty string."""
    if isinstance(review, str) and '"findings"' in review:
        review = jsonl.try_parse(review.strip().removeprefix("```json").strip("`"))
    if not isinstance(review, dict) or not {"findings"} <= review.keys() <= _REVIEW_FIELDS:
        return ""
    findings = get_dicts(review, "findings")
    if not all(get_str(finding, "title") and get_str(finding, "body") for finding in findings):
        return ""
    verdict = get_str(review, "overall_correctness")
    parts = (get_str(review, "overall_explanation"), *map(_format_finding, findings), verdict and f"Verdict: {verdict}")
    return "\n\n".join(filter(None, parts))


def _format_finding(finding: object) -> str:
    place = get_str(finding, "code_location", "absolute_file_path")
    lines = (as_string(dig(finding, "code_location", "line_range", end)) for end in ("start", "end"))
    span = "-".join(dict.fromkeys(filter(None, lines)))
    where = f" ({place}{span and ':'}{span})" if place else ""
    return f"- {get_str(finding, 'title')}{where}\n  " + get_str(finding, "body").replace("\n", "\n  ")


def _replace_marker(marker: re.Match[str]) -> str:
    """The desktop app shows a cited file as a word of the sentence, so its path stays."""
    path = _CITED_PATH.search(marker["attributes"] or "")
    return path[1] if path and not marker["label"] else ""
