"""Pure functions on text: tokenizing, splitting, masking secrets, decoding, and parsing dates."""
