"""The documented limits on input. Each is above the size of real histories, and an error names the one exceeded."""

MB = 1 << 20

RECORD_BYTES = 256 * MB  # One line of JSON Lines, or one conversation of an export.
WHOLE_FILE_BYTES = 512 * MB  # A file that can't be streamed: Markdown, or an app's single JSON document.
JSON_DEPTH = 200  # JSON this deep always parses. The depth at which parsing fails depends on the Python version.

# A zip or gzip file may unpack to this many times its size, or to EXPANSION_FLOOR_BYTES if that is larger.
EXPANSION_RATIO = 500
EXPANSION_FLOOR_BYTES = 256 * MB
ZIP_DEPTH = 2  # Allows a zip file inside a zip file.

QUERY_CHARS = 1_000_000
REGEX_SECONDS = 5.0  # For one grep, which then stops and reports how far it got.

# The reasons that problems and errors give. Each continues a sentence about the file or line.
RECORD_TOO_LARGE = f"larger than the limit of {RECORD_BYTES // MB} MB for one line or conversation"
FILE_TOO_LARGE = f"larger than the limit of {WHOLE_FILE_BYTES // MB} MB for a file that is read whole; split it up"
TOO_DEEP = f"JSON nested deeper than the limit of {JSON_DEPTH} levels"
EXPANDS_TOO_FAR = f"unpacks to more than the limit of {EXPANSION_RATIO} times its size; unpack it and import that"
