"""Shape, dtype and stride inference: the only guard there is, since the verifier trusts types."""
