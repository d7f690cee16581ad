"""The results of a sync or an import."""

from chronicle.ingest.report import IngestReport
from chronicle.render.text import pluralize


def report_text(report: IngestReport) -> str:
    counts = [f"{len(report.added):,} added", f"{len(report.updated):,} updated"]
    counts.append(f"{report.unchanged_count:,} unchanged")
    if problem_count := len(report.problems) + len(report.refused):
        counts.append(pluralize(problem_count, "problem"))
    return f"{', '.join(counts)}."


def report_json(report: IngestReport) -> dict[str, object]:
    return {
        "added": len(report.added),
        "updated": len(report.updated),
        "unchanged": report.unchanged_count,
        "problems": [{"path": each.path, "reason": each.reason} for each in (*report.problems, *report.refused)],
    }
