"""The product's stated limits. Each lies above what people really bring; past one, the refusal names it."""

MB = 1 << 20

RECORD_BYTES = 256 * MB  # One line of JSON Lines, or one conversation of an export.
WHOLE_FILE_BYTES = 512 * MB  # A file that can't be streamed: Markdown, or an app's single JSON document.
JSON_DEPTH = 200  # Always read. The parsers give up somewhere beyond, at a depth that varies with the Python.

# A zip or gzip file may unpack to this many times its size, or to the floor if that is more.
EXPANSION_RATIO = 500
EXPANSION_FLOOR_BYTES = 256 * MB
ZIP_DEPTH = 2  # A zip in a zip.

QUERY_CHARS = 1_000_000
REGEX_SECONDS = 5.0  # For one grep, after which it says how far it came.

RECORD_TOO_LARGE = f"larger than the limit of {RECORD_BYTES // MB} MB for one line or conversation"
FILE_TOO_LARGE = f"larger than the limit of {WHOLE_FILE_BYTES // MB} MB for a file that is read whole; split it up"
TOO_DEEP = f"JSON nested deeper than the limit of {JSON_DEPTH} levels"
EXPANDS_TOO_FAR = f"unpacks to more than the limit of {EXPANSION_RATIO} times its size; unpack it and import that"
