"""Optional search by meaning, with local ONNX models.

`config` imports quickly, and says whether the feature is on. The other modules need the `embeddings` extra.
"""
