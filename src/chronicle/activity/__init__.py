"""The one place that interprets tool messages: the commands an agent ran, the files it edited, and its plan.

Parsers write every app's tool calls in one notation, which these modules read. The records are computed on reading
and never stored, so an improvement here also applies to conversations that are already archived. The exceptions are
`errors.error_lines` and `edits.touched_paths`, whose results the archive stores.
"""
