"""Inputs and helpers for the tests of digests."""

from support.transcripts import Call

PLAN = "# Plan: Charge late fees\n\n## Context\n\nRefunds after thirty days cost us money.\n\n## Steps\n\n1. Add a fee"
THREE = "1. Cache totals\n2. Index carts\n3. Drop logs"
SUMMARY = """This session is being continued from a previous conversation that ran out of context.
Analysis:
Let me go through the messages one by one.

Summary:
1. Primary Request and Intent:
   - Charge a fee on late refunds

2. Pending Tasks:
   - Replace the rounding helper

3. Optional Next Step:
   Investigate the failing ledger test."""


def refused(name, arguments, words):
    refusal = (
        "The user doesn't want to proceed with this tool use. The tool use was rejected. To tell you how to proceed"
    )
    return Call(name, arguments, f"{refusal}, the user said:\n{words}", failed=True)


def texts(quotations):
    return [each["excerpt"] for each in quotations]
